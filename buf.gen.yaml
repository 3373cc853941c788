version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/tailrace/tailrace
  - local: protoc-gen-go-grpc
    out: .
    opt: module=github.com/tailrace/tailrace
  - local: protoc-gen-go-vtproto
    out: .
    opt:
      - module=github.com/tailrace/tailrace
      - features=marshal+unmarshal_unsafe+size
      # Without the feature of that name, this only has decoding fill the cells that a list has room for.
      - pool=github.com/tailrace/tailrace/proto.Record
      - pool=github.com/tailrace/tailrace/proto.SubjectCounts
    types: [tailrace.v1.Record, tailrace.v1.SubjectCounts, tailrace.v1.WalEntry]
  # Standalone, so that those who import the contract do not get grpc-gateway with it.
  - local: protoc-gen-grpc-gateway
    out: abuse/gateway/routes
    opt:
      - module=github.com/tailrace/tailrace/proto
      - standalone=true
      - grpc_api_configuration=proto/tailrace/v1/gateway.yaml
    types: [tailrace.v1.PenaltyService]
  - local: protoc-gen-grpc-gateway
    out: secondaryindex/routes
    opt:
      - module=github.com/tailrace/tailrace/proto
      - standalone=true
      - grpc_api_configuration=proto/tailrace/v1/index.yaml
    types: [tailrace.v1.IndexService]
