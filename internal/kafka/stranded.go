package kafka

import (
	"errors"
	"fmt"
)

// StrandedAfter is well beyond how long any of our transactions may be open.
const StrandedAfter = 3 * transactionTimeout

// ErrStranded is Kafka's own fault.
var ErrStranded = errors.New("Kafka has left a transaction undecided") //nolint:staticcheck // It is a name.

// Stranded is the error for something that has waited that long for a transaction.
func Stranded(held string) error {
	return fmt.Errorf(`%w, which holds back %s; see "A stranded transaction" in the runbook`, ErrStranded, held)
}

// StrandedAt is Stranded, for a partition that cannot be read from an offset on.
func StrandedAt(topic string, partition int32, offset int64) error {
	return Stranded(fmt.Sprintf("partition %d of topic %s, from offset %d", partition, topic, offset))
}
