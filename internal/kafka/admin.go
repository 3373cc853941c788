package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// MaxTopicName is the longest name that Kafka gives a topic.
const MaxTopicName = 249

// A TopicSpec says how to create a topic. An existing one is never altered.
type TopicSpec struct {
	Name        string
	Partitions  int32
	Replication int16 // -1 for the brokers' default
	Config      map[string]string
}

// A RefusedError is a "no" about a topic that trying again will not change.
type RefusedError struct {
	Topic string
	Err   error
}

func (e *RefusedError) Error() string {
	remedy := ""
	switch {
	case errors.Is(e.Err, kerr.TopicAuthorizationFailed), errors.Is(e.Err, kerr.ClusterAuthorizationFailed):
		remedy = "; grant Tailrace's Kafka user Create, Write, Read and DescribeConfigs on it"
	case errors.Is(e.Err, kerr.InvalidReplicationFactor):
		remedy = "; lower the topic's `replication` in the config, or start more brokers"
	case errors.Is(e.Err, kerr.InvalidTopicException):
		remedy = "; list the table in `tables` under another name, with `source:` for the real one"
	case errors.Is(e.Err, kerr.InvalidConfig), errors.Is(e.Err, kerr.InvalidPartitions), errors.Is(e.Err, kerr.PolicyViolation):
		remedy = "; change the topic's settings in the config, or create it yourself"
	}
	return fmt.Sprintf("topic %s is refused: %v%s", e.Topic, e.Err, remedy)
}

func (e *RefusedError) Unwrap() error { return e.Err }

// topicError tells a broker's refusal from trouble that may pass.
func topicError(topic string, code error, detail string) error {
	if code == nil {
		return nil
	}
	err := code
	if detail != "" {
		err = fmt.Errorf("%w (%s)", code, detail)
	}
	if kerr.IsRetriable(code) || errors.Is(code, kerr.UnknownServerError) {
		return fmt.Errorf("topic %s: %w", topic, err)
	}
	return &RefusedError{topic, err}
}

// A Layout is where a topic's partitions are.
type Layout struct {
	ID       [16]byte // differs once the topic is deleted and made again; zero before Kafka 2.8
	Leaders  []int32  // by partition; -1 while there is none
	Replicas int
	InSync   int // of the partition that has the fewest
}

// LayoutOf asks the brokers, never a cache. A missing topic gives kerr.UnknownTopicOrPartition.
func LayoutOf(ctx context.Context, client *kgo.Client, topic string) (Layout, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	req.AllowAutoTopicCreation = false
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return Layout{}, err
	}
	if len(resp.Topics) != 1 {
		return Layout{}, fmt.Errorf("topic %s: the broker described %d topics", topic, len(resp.Topics))
	}
	t := resp.Topics[0]
	if t.ErrorCode == 0 && len(t.Partitions) == 0 {
		t.ErrorCode = kerr.LeaderNotAvailable.Code
	}
	if err := topicError(topic, kerr.ErrorForCode(t.ErrorCode), ""); err != nil {
		return Layout{}, err
	}
	layout := Layout{ID: t.TopicID, Replicas: len(t.Partitions[0].Replicas), InSync: len(t.Partitions[0].ISR)}
	slices.SortFunc(t.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	for _, p := range t.Partitions {
		layout.Leaders, layout.InSync = append(layout.Leaders, p.Leader), min(layout.InSync, len(p.ISR))
	}
	return layout, nil
}

// Same reports whether keys are placed alike in both: it is one topic, with as many partitions.
func (l Layout) Same(other Layout) bool {
	return l.ID == other.ID && len(l.Leaders) == len(other.Leaders)
}

// Settings are a topic's effective config.
type Settings map[string]string

// SettingsOf asks the brokers for a topic's config.
func SettingsOf(ctx context.Context, client *kgo.Client, topic string) (Settings, error) {
	all, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	if auth, ok := errors.AsType[*kadm.AuthError](err); ok {
		return nil, topicError(topic, auth.Err, "")
	}
	if err != nil {
		return nil, err
	}
	described, err := all.On(topic, nil)
	if err != nil {
		return nil, err
	}
	settings := Settings{}
	for _, c := range described.Configs {
		settings[c.Key] = c.MaybeValue()
	}
	return settings, topicError(topic, described.Err, described.ErrMessage)
}

// Int returns a numeric setting, or fallback if the brokers gave none.
func (s Settings) Int(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(s[key], 10, 64); err == nil {
		return n
	}
	return fallback
}

// keepsEverything refuses a topic that Kafka would thin out to one record a key.
func (s Settings) keepsEverything(topic string) error {
	if strings.Contains(s["cleanup.policy"], "compact") {
		return &RefusedError{topic, errors.New("it is compacted, which drops all but the last change of each row; set its cleanup.policy to delete")}
	}
	return nil
}

// create makes a topic, or with dryRun only asks whether it could. One that exists already is no error.
func create(ctx context.Context, client *kgo.Client, spec TopicSpec, dryRun bool) error {
	config := map[string]*string{}
	for key, value := range spec.Config {
		config[key] = &value
	}
	admin := kadm.NewClient(client)
	call := admin.CreateTopics
	if dryRun {
		call = admin.ValidateCreateTopics
	}
	results, err := call(ctx, spec.Partitions, spec.Replication, config, spec.Name)
	if err != nil {
		return err
	}
	result, err := results.On(spec.Name, nil)
	if err != nil || errors.Is(result.Err, kerr.TopicAlreadyExists) {
		return err
	}
	return topicError(spec.Name, result.Err, result.ErrMessage)
}

// TopicNames lists the topics that the client may see.
func TopicNames(ctx context.Context, client *kgo.Client) ([]string, error) {
	topics, err := kadm.NewClient(client).ListTopics(ctx)
	return topics.Names(), err
}

// Ensure creates a topic unless it exists. It needs no right to create one that does.
func Ensure(ctx context.Context, client *kgo.Client, spec TopicSpec) error {
	_, err := LayoutOf(ctx, client, spec.Name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return create(ctx, client, spec, false)
	}
	return err
}
