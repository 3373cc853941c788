package app

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage a process with statistics may gather. They keep little and pass on much,
// so at Go's usual pace the collector would take a third of their CPU.
const headroom = 192 << 20

const usualGCPercent = 100

// keepHeadroom sets the collector's pace anew after each collection, until ctx ends. It leaves alone a GOGC that the operator has changed.
func keepHeadroom(ctx context.Context, wanted func() bool) {
	if runtimeMetric("/gc/gogc:percent") != usualGCPercent {
		return
	}
	defer debug.SetGCPercent(usualGCPercent)
	for last := usualGCPercent; ; {
		percent := usualGCPercent
		if wanted() {
			percent = gcPercent(runtimeMetric("/gc/heap/live:bytes") + runtimeMetric("/gc/scan/stack:bytes") + runtimeMetric("/gc/scan/globals:bytes"))
		}
		if percent != last { // Setting it stops the world.
			last = percent
			debug.SetGCPercent(percent)
		}
		collected := make(chan struct{})
		runtime.AddCleanup(new(*byte), func(done chan struct{}) { close(done) }, collected)
		select {
		case <-collected:
		case <-ctx.Done():
			return
		}
	}
}

func gcPercent(live uint64) int {
	const least = 4 << 20 // Go's smallest heap, which the percentage also scales
	return max(usualGCPercent, int(100*headroom/max(live, least)))
}

func runtimeMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
