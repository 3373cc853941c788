// Package setting reads the config file strictly, and holds the kinds of value that its sections share.
package setting

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
)

// A Path names a file. A relative one starts at the config file's folder.
type Path string

// A Secret is text that never prints. Convert it to a string to use it.
type Secret string

// String hides the secret from fmt.
func (Secret) String() string { return "[hidden]" }

// MarshalText hides the secret from slog and JSON.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// A Duration is written as 500ms, 90s, 1h30m, 7d or 2w.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := model.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a duration; write whole numbers with units, such as 500ms, 1h30m, 7d or 2w", text)
	}
	*d = Duration(parsed)
	return nil
}

func (d Duration) String() string { return model.Duration(d).String() }

// A Size is a number of bytes, written as 1048576, 64MiB or 1GB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size; write one such as 64MiB or 1GB", text)
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// An Address is HOST:PORT.
type Address string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) error {
	_, port, err := net.SplitHostPort(string(text))
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		// Not quoted back: someone may have pasted a URL with its password.
		return errors.New("expected one HOST:PORT, such as localhost:1234, with no scheme; a key that takes several takes a list, [a:1234, b:1234]")
	}
	*a = Address(text)
	return nil
}

// Split returns the address's host, which may be empty, and its port.
func (a Address) Split() (host, port string) {
	host, port, _ = net.SplitHostPort(string(a))
	return host, port
}

// IsLoopback reports whether only this machine can reach the address.
func (a Address) IsLoopback() bool {
	host, _ := a.Split()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// IsWildcard reports whether the address stands for all of this machine's interfaces.
func (a Address) IsWildcard() bool {
	host, _ := a.Split()
	return host == "" || net.ParseIP(host).IsUnspecified()
}

// Strings converts addresses for libraries that take plain strings.
func Strings(addresses []Address) []string {
	out := make([]string, len(addresses))
	for i, a := range addresses {
		out[i] = string(a)
	}
	return out
}
