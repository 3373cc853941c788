// Package e2e tests the built binary and endpoint jar on real HBase and Kafka, and judges
// by their Java clients. Its tests need the build tag `servers`; `make test` runs them.
package e2e
