package app

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHeadroomIsABoundAndNotAFactor(t *testing.T) {
	assert.Equal(t, []int{4800, 300, 100, 100}, []int{gcPercent(0), gcPercent(64 << 20), gcPercent(192 << 20), gcPercent(8 << 30)})
}

func TestHeadroomFollowsWhatRunsAndYieldsToGOGC(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	percent := func() uint64 { return runtimeMetric("/gc/gogc:percent") }
	keepHeadroom(t.Context(), func() bool { return true })
	require.EqualValues(t, 50, percent())

	debug.SetGCPercent(usualGCPercent)
	var wanted atomic.Bool
	var keeping sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	keeping.Go(func() { keepHeadroom(ctx, wanted.Load) })
	for _, want := range []bool{true, false, true} {
		wanted.Store(want)
		assert.Eventually(t, func() bool { runtime.GC(); return percent() > usualGCPercent == want }, time.Minute, time.Millisecond)
	}
	stop()
	keeping.Wait()
	assert.EqualValues(t, usualGCPercent, percent())
}
