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
    types: [tailrace.v1.Record]
