package control

import (
	"errors"
	"regexp"

	"github.com/tailrace/tailrace/internal/setting"
)

// Config is the config's `control` section.
type Config struct {
	Topic string `yaml:"topic"`
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Validate judges the section.
func (c Config) Validate() error {
	if !topicName.MatchString(c.Topic) {
		return setting.In("topic", errors.New("use up to 249 ASCII letters, digits, '.', '_' and '-'"))
	}
	return nil
}
