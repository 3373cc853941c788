package retry

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"time"
)

// ownPort differs with each connection, as in "read tcp 10.0.0.1:54321->10.0.0.2:6379".
var ownPort = regexp.MustCompile(`:\d+->`)

// A Complaint keeps trouble that lasts from flooding the log. It is about one thing that is tried again and again.
// The zero value is ready to use.
type Complaint struct {
	cause string
	at    time.Time
}

// Make logs a cause when it is new, and then once a minute. Nil and cancellation are no cause.
func (c *Complaint) Make(log *slog.Logger, level slog.Level, message string, err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	if cause := ownPort.ReplaceAllString(err.Error(), ""); cause != c.cause || time.Since(c.at) > time.Minute {
		c.cause, c.at = cause, time.Now()
		log.Log(context.Background(), level, message, "error", err.Error()) // As text, since go-mysql's errors print their stack.
	}
}

// Warn is Make for a loop that ends with ctx. What fails because of that is no cause.
func (c *Complaint) Warn(ctx context.Context, log *slog.Logger, message string, err error) {
	if ctx.Err() == nil {
		c.Make(log, slog.LevelWarn, message, err)
	}
}
