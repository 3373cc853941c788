package kafka

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/setting"
)

// Tuning is what may be changed about publishing without weakening its guarantees.
type Tuning struct {
	ClientID        string // empty for the Config's
	Compression     kgo.CompressionCodec
	Linger          time.Duration // how long a small request waits for other callers' records
	BatchSize       int           // a partition's bytes in one request, unless one record is larger
	RequestSize     int           // all bytes in one request; larger records travel in parts
	RequestTimeout  time.Duration // how long a broker waits for its replicas
	DeliveryTimeout time.Duration // how long Publish keeps trying
	RetryBackoff    time.Duration
}

// DefaultTuning does not linger: records that arrive while a request is out share the next one anyway.
func DefaultTuning() Tuning {
	return Tuning{
		Compression: kgo.SnappyCompression(), BatchSize: 1 << 20, RequestSize: 16 << 20,
		RequestTimeout: 10 * time.Second, DeliveryTimeout: 30 * time.Second, RetryBackoff: 100 * time.Millisecond,
	}
}

// Keys of Java's producer that Set leaves without effect.
var (
	ErrFixedKey   = errors.New("brokers, credentials, acknowledgements, ordering and encoding are the bridge's own")
	ErrUnknownKey = errors.New("the keys that tune the bridge are batch.size, client.id, compression.type, " +
		"delivery.timeout.ms, linger.ms, max.request.size, request.timeout.ms and retry.backoff.ms")
)

// Set takes one setting under the name that Java's producer has for it.
func (t *Tuning) Set(key, value string) (err error) {
	number := func(least, most int) int {
		n, parseErr := strconv.Atoi(value)
		if parseErr != nil || n < least || n > most {
			err = fmt.Errorf("%q is not a whole number from %d to %d", value, least, most)
		}
		return n
	}
	millis := func(least, most int) time.Duration { return time.Duration(number(least, most)) * time.Millisecond }
	switch key {
	case "client.id":
		if len(value) > 255 {
			return errors.New("may have at most 255 characters")
		}
		t.ClientID = value
	case "compression.type":
		codec, ok := map[string]kgo.CompressionCodec{
			"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
			"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		}[strings.ToLower(value)]
		if !ok {
			return setting.OneOf("compression", value, "none", "gzip", "snappy", "lz4", "zstd")
		}
		t.Compression = codec
	case "linger.ms":
		t.Linger = millis(0, 5_000)
	case "batch.size":
		t.BatchSize = number(0, 64<<20)
	case "max.request.size":
		t.RequestSize = number(128<<10, 64<<20)
	case "request.timeout.ms":
		t.RequestTimeout = millis(100, 600_000)
	case "delivery.timeout.ms":
		t.DeliveryTimeout = millis(100, 600_000)
	case "retry.backoff.ms":
		t.RetryBackoff = millis(10, 10_000)
	default:
		for _, fixed := range []string{
			"bootstrap.", "acks", "security.", "sasl.", "ssl.", "enable.idempotence", "retries", "transaction",
			"max.in.flight.", "partitioner.", "key.serializer", "value.serializer",
		} {
			if strings.HasPrefix(key, fixed) {
				return ErrFixedKey
			}
		}
		return ErrUnknownKey
	}
	return err
}

// Validate judges the settings together.
func (t Tuning) Validate() error {
	if t.Linger >= t.DeliveryTimeout {
		return errors.New("delivery.timeout.ms must be more than linger.ms")
	}
	return nil
}
