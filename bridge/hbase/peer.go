package hbase

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
)

// The keys of a peer's CONFIG that the bridge reads. The endpoint reads those that start with "bridge.".
const (
	keyStore  = "store.name"
	keyPrefix = "topic.name.prefix"
	keySuffix = "topic.name.suffix"
	keyKey    = "kafka.key"
	keyTuning = "kafka.config."
)

// A peer is what a peer's CONFIG asks of the bridge.
type peer struct {
	store  string
	topics catalog.TopicConfig
	tuning kafka.Tuning
}

// parsePeer refuses what could send changes to the wrong place, and only warns of a key that has no effect.
func parsePeer(config map[string]string) (p peer, warnings []string, err error) {
	p.tuning = kafka.DefaultTuning()
	for _, key := range slices.Sorted(maps.Keys(config)) {
		switch err := p.set(key, strings.TrimSpace(config[key])); {
		case errors.Is(err, kafka.ErrFixedKey), errors.Is(err, kafka.ErrUnknownKey):
			warnings = append(warnings, fmt.Sprintf("%s in its CONFIG is ignored: %v", key, err))
		case err != nil:
			return p, nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return p, warnings, p.tuning.Validate()
}

func (p *peer) set(key, value string) error {
	// HBase cannot remove a key, so emptying one takes it back. An empty prefix or suffix is a choice.
	if value == "" && key != keyPrefix && key != keySuffix {
		return nil
	}
	switch key {
	case keyStore:
		p.store = value
		return nil
	case keyPrefix:
		p.topics.Prefix = new(catalog.Affix)
		return p.topics.Prefix.UnmarshalText([]byte(value))
	case keySuffix:
		p.topics.Suffix = new(catalog.Affix)
		return p.topics.Suffix.UnmarshalText([]byte(value))
	case keyKey:
		p.topics.Key = new(catalog.Key)
		return p.topics.Key.UnmarshalText([]byte(strings.ToLower(value)))
	}
	if name, ok := strings.CutPrefix(key, keyTuning); ok {
		return p.tuning.Set(name, value)
	}
	return errors.New("unknown key, which '' takes back; " + setting.Suggest(key, []string{keyStore, keyPrefix, keySuffix, keyKey, keyTuning + "*"}))
}
