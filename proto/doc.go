// Package tailracepb is the generated Go form of Tailrace's public contract: the
// [Record] on a table's topic, and the gRPC service between endpoint and bridge.
// Package record works with records, and package consumers reads them.
package tailracepb
