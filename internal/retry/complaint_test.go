package retry

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestACauseIsLoggedWhenNewAndThenOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		var c Complaint
		lines := func(causes ...error) int {
			for _, cause := range causes {
				c.Make(slog.New(slog.NewTextHandler(&out, nil)), slog.LevelWarn, "trouble", cause)
			}
			return strings.Count(out.String(), "\n")
		}
		assert.Equal(t, 2, lines(nil, context.Canceled, io.EOF, io.EOF, io.ErrClosedPipe, io.ErrClosedPipe))
		time.Sleep(61 * time.Second)
		assert.Equal(t, 3, lines(io.ErrClosedPipe, io.ErrClosedPipe))
		assert.Equal(t, 4, lines(errors.New("read tcp a:1001->b:6379: reset"), errors.New("read tcp a:1002->b:6379: reset")))
	})
}
