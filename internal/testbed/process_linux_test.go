package testbed

import (
	"io"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProcessThatEndsTakesNoOtherWithIt(t *testing.T) {
	bed := &Bed{Dir: t.TempDir()}
	others := map[*exec.Cmd]io.Closer{}
	for range 30 {
		other := exec.CommandContext(t.Context(), "cat")
		other.SysProcAttr = childAttributes() // as a Tailrace's commands have
		input, err := other.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, other.Start())
		others[other] = input

		brief, err := bed.Start("brief", exec.CommandContext(t.Context(), "true"))
		require.NoError(t, err)
		_, err = brief.Wait(t.Context())
		require.NoError(t, err)
	}
	for other, input := range others {
		require.NoError(t, input.Close())
		assert.NoError(t, other.Wait())
	}
}
