package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/testbed"
)

func (c *cluster) hbaseFaults() []fault {
	h := c.hbase
	// The oldest has the most regions, and the list is in order of age.
	oldest, master := process(func() *testbed.Process { return h.RegionServers[0].Process }), process(func() *testbed.Process { return h.Master })
	replace := func(ctx context.Context) error {
		h.KillRegionServer(h.RegionServers[0])
		return h.AddRegionServer(ctx)
	}
	briefly := func(f fault) fault {
		return fault{f.name, f.victim, func(ctx context.Context, length time.Duration, random *rand.Rand) error {
			return f.do(ctx, length/4, random)
		}}
	}
	faults := []fault{
		briefly(lasting("kill a RegionServer", "hbase", oldest.kill, replace)),
		briefly(lasting("freeze a RegionServer", "hbase", oldest.freeze, oldest.wake)),
		briefly(lasting("restart a RegionServer", "hbase", oldest.stop, replace)),
		briefly(lasting("kill the Master", "hbase", master.kill, h.StartMaster)),
		briefly(lasting("freeze the Master", "hbase", master.freeze, master.wake)),
		administer("roll the WALs", func(ctx context.Context, _ *rand.Rand) error { return h.RollLogs(ctx) }),
	}
	for _, table := range []string{"messages", "users", "copy:users"} {
		onRegion := func(name string, act func(ctx context.Context, region, next testbed.Region) error) fault {
			return administer(name+" of "+table, func(ctx context.Context, random *rand.Rand) error {
				regions, err := h.Regions(ctx, table)
				if err != nil || len(regions) < 2 {
					return errors.Join(err, fmt.Errorf("%s has %d regions", table, len(regions)))
				}
				i := random.IntN(len(regions) - 1)
				return act(ctx, regions[i], regions[i+1])
			})
		}
		faults = append(faults,
			onRegion("move a region", func(ctx context.Context, region, _ testbed.Region) error {
				servers, err := h.Servers(ctx)
				if servers = slices.DeleteFunc(servers, func(server string) bool { return server == region.Server }); len(servers) == 0 {
					return errors.Join(err, errors.New("there is no other server"))
				}
				return h.Move(ctx, region.Name, servers[0])
			}),
			onRegion("merge two regions", func(ctx context.Context, region, next testbed.Region) error {
				return h.Merge(ctx, region.Name, next.Name)
			}),
			administer("split a region of "+table, func(ctx context.Context, random *rand.Rand) error {
				return h.Split(ctx, table, []byte(spread(random.IntN(3000))))
			}))
	}
	return faults
}

// administer tries until HBase agrees, which it does not while regions are in transition or have yet to be compacted.
func administer(name string, act func(context.Context, *rand.Rand) error) fault {
	return fault{name, "hbase", func(ctx context.Context, _ time.Duration, random *rand.Rand) (err error) {
		for range 150 {
			if err = act(ctx, random); err == nil || retry.Sleep(ctx, 2*time.Second) != nil {
				break
			}
		}
		return err
	}}
}
