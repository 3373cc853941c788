package mysql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/setting"
)

// Hosts returns a Config for each of the addresses by itself.
func (c Config) Hosts() (hosts []Config) {
	for _, address := range c.Addresses {
		c.Addresses = []setting.Address{address}
		hosts = append(hosts, c)
	}
	return hosts
}

// Connect returns a connection to the first address that answers, unless a later one has all
// of its transactions and more. It breaks when ctx ends.
func (c Config) Connect(ctx context.Context) (best *Conn, _ error) {
	var errs []error
	for _, host := range c.Hosts() {
		conn, err := host.connect(ctx)
		switch {
		case err != nil:
			errs = append(errs, fmt.Errorf("cannot use MySQL at %s: %w; %s", host.Addresses[0], err, connectRemedy(err)))
		case best == nil:
			best = conn
		case best.trails(conn) != nil:
			best.Close()
			best = conn
		default:
			conn.Close()
		}
	}
	if best == nil {
		return nil, errors.Join(errs...)
	}
	return best, nil
}

// trails returns another server's transactions, if they are this one's and more. Without GTIDs, or on any error, it cannot tell.
func (c *Conn) trails(other *Conn) *GTIDSet {
	if !c.Server.GTID || !other.Server.GTID || c.Server.MariaDB != other.Server.MariaDB {
		return nil
	}
	// Both may be moving, so the other is read between two readings of this one.
	before, errBefore := c.executed()
	theirs, errTheirs := other.executed()
	after, errAfter := c.executed()
	if errors.Join(errBefore, errTheirs, errAfter) != nil || !theirs.Covers(before) || after.Covers(theirs) {
		return nil
	}
	return theirs
}

// WatchHosts fails once a connection's server has stayed behind another of the hosts, as a replica does that has stopped.
func (c Config) WatchHosts(ctx context.Context, conn *Conn, every time.Duration) error {
	for {
		var ahead *GTIDSet
		var leader setting.Address
		for _, host := range c.Hosts() {
			if host.Addresses[0] == conn.Address() || ahead != nil {
				continue
			}
			if other, err := host.connect(ctx); err == nil { // One that is down is no better.
				ahead, leader = conn.trails(other), other.Address()
				other.Close()
			}
		}
		if err := retry.Sleep(ctx, every); err != nil {
			return err
		}
		if ahead == nil {
			continue
		}
		own, err := conn.executed()
		if err != nil {
			return err
		}
		if !own.Covers(ahead) {
			return fmt.Errorf("%s has stayed behind %s for %s, so that one is followed next", conn.Address(), leader, every)
		}
	}
}
