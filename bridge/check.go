package bridge

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/setting"
	pb "github.com/tailrace/tailrace/proto"
)

const (
	probeTimeout  = 3 * time.Second
	expiryWarning = 14 * 24 * time.Hour
)

// Check reports whether the bridge's files are usable, and whether a bridge runs, or could, at its addresses.
func (c Config) Check(ctx context.Context) []check.Finding {
	report := &check.Report{Subject: "bridge"}
	creds, err := c.Load()
	if report.Failed(setting.In("bridge", err)) {
		return report.Findings
	}
	if creds.TLS != nil {
		checkExpiry(creds.TLS.Certificates[0].Leaf, report)
	}
	if c.Exposed() {
		report.Add(check.Warn, fmt.Sprintf("anyone who can reach %s can publish changes; set `tls` with `token_file` or `tls.client_ca_file`", c.Listen))
	}

	// Where the bridges are named, this machine need not be one of them.
	for _, address := range c.Advertise {
		if !c.probe(ctx, address, report) {
			report.Add(check.Fail, fmt.Sprintf("none answers at %s; start it, or correct bridge.advertise", address))
		}
	}
	if len(c.Advertise) == 0 && !c.probe(ctx, c.Listen, report) {
		listener, _, err := c.Open(ctx)
		if !report.Failed(setting.In("bridge", err)) {
			listener.Close()
			report.Add(check.Warn, fmt.Sprintf("none is running at %s, and the address is free; start one with `tailrace run`", c.Listen))
		}
	}
	return report.Findings
}

func checkExpiry(cert *x509.Certificate, report *check.Report) {
	date := cert.NotAfter.Format(time.DateOnly)
	switch left := time.Until(cert.NotAfter); {
	case left < 0:
		report.Add(check.Fail, "its certificate expired on "+date+"; renew it")
	case left < expiryWarning:
		report.Add(check.Warn, "its certificate expires on "+date+"; renew it")
	}
}

// probe reports on the bridge at an address, and returns false if there is none.
// With TLS it only connects, since the config holds no client's credentials.
func (c Config) probe(ctx context.Context, address setting.Address, report *check.Report) (found bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	target := string(address)
	if _, port := address.Split(); address.IsWildcard() {
		target = net.JoinHostPort("localhost", port)
	}
	if c.TLS != nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", target)
		if err != nil {
			return false
		}
		conn.Close()
		report.Add(check.OK, fmt.Sprintf("%s takes connections", address))
		return true
	}
	conn, err := grpc.NewClient("passthrough:///"+target, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return false
	}
	defer conn.Close()
	health, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: pb.ReplicationService_ServiceDesc.ServiceName})
	switch {
	case err != nil:
		return false
	case health.Status == grpc_health_v1.HealthCheckResponse_SERVING:
		report.Add(check.OK, fmt.Sprintf("running at %s", address))
	default:
		report.Add(check.Fail, fmt.Sprintf("running at %s, but it cannot reach Kafka; its log says why", address))
	}
	return true
}
