package testbed

import (
	"math/rand/v2"
	"net"
	"sync"
)

// Ports hands out addresses, none twice. The zero value is ready to use.
type Ports struct {
	given sync.Map
}

// FreeAddress returns a loopback address that nothing listens on. Its port is below those
// that systems give to outgoing connections, so it stays free while its server restarts.
func (p *Ports) FreeAddress() string {
	for {
		port := 12000 + rand.IntN(20000)
		if _, given := p.given.LoadOrStore(port, true); given {
			continue
		}
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil && listener.Close() == nil {
			return listener.Addr().String()
		}
	}
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
