package hbase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tailrace/tailrace/internal/hbase/hbasepb"
)

// EndpointClass is what a replication peer names in order to ship to Tailrace.
const EndpointClass = "io.tailrace.hbase.TailraceEndpoint"

// A Capture is what a cluster ships to Tailrace.
type Capture struct {
	// Hidden is set if the peers cannot be seen. Each family that is marked for replication is then taken to be shipped.
	Hidden bool
	peers  []*hbasepb.Peer
}

// Capture asks the Master for Tailrace's peers. A disabled one counts, since it keeps its queue.
func (c *Client) Capture(ctx context.Context) (Capture, error) {
	peers, err := c.peers(ctx)
	if errors.Is(err, ErrPeersHidden) {
		return Capture{Hidden: true}, nil
	}
	return Capture{peers: slices.DeleteFunc(peers, func(p *hbasepb.Peer) bool { return p.Config.GetEndpoint() != EndpointClass })}, err
}

func (c *Client) peers(ctx context.Context) ([]*hbasepb.Peer, error) {
	ctx, done := c.begin(ctx)
	defer done()
	var reply hbasepb.PeersReply
	err := c.askMaster(ctx, "ListReplicationPeers", new(emptypb.Empty), &reply)
	if err == nil {
		c.isHBase1.Store(false)
	} else if isUnsupported(err) {
		c.isHBase1.Store(true)
		err = c.retry(ctx, func() (err error) {
			reply.Peers, err = c.peersOfHBase1(ctx)
			return err
		})
	}
	switch e, _ := errors.AsType[*ServerError](err); {
	case e != nil && e.Class == "AccessDeniedException" && !e.wantsKerberos():
		return nil, fmt.Errorf("list the replication peers, which takes the global A permission: %w", err)
	case err != nil:
		return nil, fmt.Errorf("list the replication peers: %w", err)
	}
	return reply.Peers, nil
}

// Families returns those of a table's families whose changes reach Tailrace, and true.
// If there are none, it returns those that are marked for replication, or else all, and false.
func (c Capture) Families(s Schema) (families []string, shipped bool) {
	var marked, all []string
	for _, f := range s.Families {
		if all = append(all, f.Name); !f.Replicated() {
			continue
		}
		marked = append(marked, f.Name)
		if c.Hidden || slices.ContainsFunc(c.peers, func(p *hbasepb.Peer) bool { return ships(p.Config, tableName(s.Table), f.Name) }) {
			families = append(families, f.Name)
		}
	}
	switch {
	case families != nil:
		return families, true
	case marked != nil:
		return marked, false
	default:
		return all, false
	}
}

// Paused reports whether every peer that ships some family of a table is disabled.
func (c Capture) Paused(s Schema) bool {
	enabled := Capture{c.Hidden, slices.DeleteFunc(slices.Clone(c.peers), func(p *hbasepb.Peer) bool { return p.State.GetDisabled() })}
	queued, shipped := c.Families(s)
	flowing, flows := enabled.Families(s)
	return shipped && (!flows || len(flowing) < len(queued))
}

// A Peer is one of Tailrace's.
type Peer struct {
	ID       string
	Disabled bool
	config   *hbasepb.PeerConfig
}

// Peers returns them in order of id.
func (c Capture) Peers() (peers []Peer) {
	for _, p := range c.peers {
		peers = append(peers, Peer{p.GetId(), p.State.GetDisabled(), p.Config})
	}
	slices.SortFunc(peers, func(a, b Peer) int { return strings.Compare(a.ID, b.ID) })
	return peers
}

// Lists reports whether the peer ships a family, if that is marked for replication.
func (p Peer) Lists(table, family string) bool {
	return ships(p.config, tableName(canonical(table)), family)
}

// AnyFamily stands for some family of a table.
const AnyFamily = ""

func ships(peer *hbasepb.PeerConfig, table *hbasepb.TableName, family string) bool {
	everything := peer.Everything == nil || *peer.Everything
	listed := func(namespaces []string, tables []*hbasepb.TableFamilies) bool {
		return slices.Contains(namespaces, string(table.Namespace)) || slices.ContainsFunc(tables, func(t *hbasepb.TableFamilies) bool {
			return bytes.Equal(t.Table.GetNamespace(), table.Namespace) && bytes.Equal(t.Table.GetName(), table.Name) &&
				(len(t.Families) == 0 || family == AnyFamily && !everything || slices.ContainsFunc(t.Families, func(f []byte) bool { return string(f) == family }))
		})
	}
	if everything {
		return !listed(peer.ExcludedNamespaces, peer.ExcludedTables)
	}
	return listed(peer.Namespaces, peer.Tables)
}

// Replicators returns the ids of the peers, of any kind, that ship any of a table's families.
func (c *Client) Replicators(ctx context.Context, s Schema) (ids []string, err error) {
	if !slices.ContainsFunc(s.Families, Family.Replicated) {
		return nil, nil
	}
	peers, err := c.peers(ctx)
	for _, p := range peers {
		if _, shipped := (Capture{peers: []*hbasepb.Peer{p}}).Families(s); shipped {
			ids = append(ids, p.GetId())
		}
	}
	return ids, err
}
