# Downloads and tools are kept outside the checkout.
export TAILRACE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tailrace

MVN := mvn --batch-mode --quiet

# A folder for each set of versions, so that changing one installs it.
TOOLS := \
	github.com/bufbuild/buf/cmd/buf@v1.75.0 \
	github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0 \
	github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway@v2.31.0 \
	github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.1-0.20240319094008-0393e58bdf10 \
	google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2 \
	google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
TOOLS_BIN := $(TAILRACE_CACHE)/tools-$(firstword $(shell echo $(TOOLS) | cksum))
WITH_TOOLS := PATH="$(TOOLS_BIN):$$PATH"
CONSOLE := internal/console
NODE_TOOLS := $(TAILRACE_CACHE)/node-$(firstword $(shell cksum $(CONSOLE)/lint/package-lock.json))

PROTOS := $(wildcard proto/tailrace/v1/*.proto)
ENDPOINT_JAR := bin/tailrace-endpoint-hbase2.jar
ENDPOINT1_JAR := bin/tailrace-endpoint-hbase1.jar
ENDPOINT_SOURCES := pom.xml bridge/endpoint/pom.xml $(PROTOS) $(shell find bridge/endpoint/src -type f -not -path '*/test/*')
TESTBED_JAR := internal/testbed/java/target/tailrace-testbed.jar

.PHONY: build testbed demo test test-long test-race fuzz soak bench lint generate clean bin/tailrace

build: bin/tailrace $(ENDPOINT_JAR) $(ENDPOINT1_JAR)

bin/tailrace:
	go build -buildvcs=auto -o $@ ./cmd/tailrace

$(ENDPOINT_JAR): $(ENDPOINT_SOURCES)
	$(MVN) --projects bridge/endpoint -Dmaven.test.skip package
	mkdir -p bin && cp bridge/endpoint/target/$(@F) $@

$(ENDPOINT1_JAR): $(ENDPOINT_SOURCES)
	$(MVN) --projects bridge/endpoint --activate-profiles hbase1 package
	mkdir -p bin && cp bridge/endpoint/target/hbase1/$(@F) $@

$(TESTBED_JAR): pom.xml internal/testbed/java/pom.xml $(PROTOS) $(shell find internal/testbed/java/src -type f)
	$(MVN) --projects internal/testbed/java package

# What internal/testbed needs in order to start servers.
testbed: build $(TESTBED_JAR)
	go build -o bin/demo ./internal/testbed/demo

demo: testbed
	@exec bin/demo

test: testbed
	$(MVN) --projects bridge/endpoint test
	go test ./...
	go test -tags servers -count=1 -timeout 20m -parallel 4 -p 1 ./internal/e2e/...

# The same on HBase 2.5 with several WALs a server, on MySQL 8.0 and on PostgreSQL 9.5, and the slow cases.
test-long: testbed
	go test -tags servers -count=1 -timeout 30m -parallel 4 ./internal/e2e -hbase 2.5 -multiwal
	go test -tags servers -count=1 -timeout 30m -parallel 4 ./internal/e2e/mysql -mysql 8.0
	go test -tags servers,long -count=1 -timeout 30m ./internal/e2e -multiwal -run '^TestLong'
	go test -tags servers,long -count=1 -timeout 30m ./internal/e2e/mysql -run '^TestLong' -patience 10m
	go test -tags servers -count=1 -timeout 30m -parallel 4 ./internal/e2e/targets -postgres 9.5
	go test -tags servers,long -count=1 -timeout 30m ./internal/e2e/targets -run '^TestLong'
	go test -tags servers,long -count=1 -timeout 30m ./internal/e2e/secured
	go test -tags servers,long -count=1 -timeout 1h ./internal/e2e/deploy -run '^TestLong'
	go test -race -skip NeedsNoAllocation ./...
	go run ./internal/testbed/soak -for 2m -every 4s

# Reports go to files, since tests kill processes and so never see their exit status.
test-race: export GOFLAGS += -race
test-race: testbed
	@reports=$$(mktemp -d) && trap 'rm -rf "$$reports"' EXIT && export GORACE="log_path=$$reports/race" && failed=0; \
	go test -tags servers -count=1 -timeout 1h -parallel 2 -p 1 ./internal/e2e ./internal/e2e/mysql ./internal/e2e/targets || failed=1; \
	go run ./internal/testbed/soak -for 2m -every 4s || failed=1; \
	if grep --recursive --no-filename '' "$$reports"; then failed=1; fi; exit $$failed

# Each fuzz test in turn, by count, since Go can take the end of a time limit for a failure. `make test` runs only their seeds.
FUZZ_RUNS ?= 300000
fuzz:
	git grep --only-matching '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_RUNS)x -fuzzminimizetime 5s || exit 1; \
	done

soak: testbed
	go run ./internal/testbed/soak $(SOAK_FLAGS)

bench: testbed
	go run ./internal/testbed/bench $(BENCH_FLAGS)

# javac's lint runs, with warnings as errors, whenever Java is compiled.
lint: $(TOOLS_BIN)/installed lint-console
	$(WITH_TOOLS) buf lint
	$(WITH_TOOLS) buf format --diff --exit-code
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(WITH_TOOLS) buf generate --output "$$fresh" && \
		for file in $$(cd "$$fresh" && find . -type f); do \
			cmp -s "$$file" "$$fresh/$$file" || { echo "$$file is stale; run make generate"; exit 1; }; \
		done
	go mod tidy -diff
	go vet -tags servers,long ./...
	$(WITH_TOOLS) golangci-lint run
	$(MVN) test-compile
	shellcheck .ci/run deploy/make-secrets deploy/compose/setup deploy/release/*

.PHONY: lint-console
lint-console: $(NODE_TOOLS)/installed
	cd $(CONSOLE) && "$(NODE_TOOLS)/node_modules/.bin/tsc" --project . && "$(NODE_TOOLS)/node_modules/.bin/biome" ci --error-on-warnings
	cd $(CONSOLE)/static/uplot && npm="$(NODE_TOOLS)/node_modules/uplot" && cmp LICENSE "$$npm/LICENSE" && cmp uPlot.esm.js "$$npm/dist/uPlot.esm.js" && \
		cmp uPlot.min.css "$$npm/dist/uPlot.min.css" && cmp uPlot.esm.d.ts "$$npm/dist/uPlot.d.ts"

$(NODE_TOOLS)/installed:
	mkdir -p "$(@D)" && cp $(CONSOLE)/lint/package*.json "$(@D)"
	cd "$(@D)" && npm ci --ignore-scripts --no-audit --no-fund
	touch "$@"

generate: $(TOOLS_BIN)/installed
	$(WITH_TOOLS) buf generate
	go generate ./deploy/grafana ./internal/testbed/chart

$(TOOLS_BIN)/installed:
	for tool in $(TOOLS); do GOBIN="$(TOOLS_BIN)" go install "$$tool" || exit 1; done
	touch "$@"

clean:
	rm -rf bin bridge/endpoint/target internal/testbed/java/target
