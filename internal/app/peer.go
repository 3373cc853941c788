package app

import (
	"fmt"
	"strings"

	"github.com/tailrace/tailrace/bridge/hbase"
	"github.com/tailrace/tailrace/internal/setting"
)

// PeerOptions say which peers `tailrace peer` prints.
type PeerOptions struct {
	ID     string
	Store  string
	Groups []string // each ID=TABLE,TABLE
}

// Peer prints the add_peer statements for the config.
func (a *App) Peer(options PeerOptions) error {
	plan := hbase.PeerPlan{Store: options.Store, RestID: options.ID, Groups: map[string][]string{}}
	if plan.Store != "" {
		if err := setting.OneOf("store", plan.Store, a.Config.storeNames()...); err != nil {
			return err
		}
	}
	for _, group := range options.Groups {
		id, tables, ok := strings.Cut(group, "=")
		if !ok {
			return fmt.Errorf("--group %q names no peer; write it as ID=TABLE,TABLE", group)
		}
		for table := range strings.SplitSeq(tables, ",") {
			plan.Groups[id] = append(plan.Groups[id], strings.TrimSpace(table))
		}
	}
	peers, notes, err := a.Config.Bridge.Peers(a.Config.catalog, plan)
	if err != nil {
		return err
	}
	for _, note := range notes {
		fmt.Fprintln(a.Notes, "#", note)
	}
	for _, p := range peers {
		if a.JSON {
			err = jsonLines(a.Out).Encode(p)
		} else {
			_, err = fmt.Fprintln(a.Out, p.Statement)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
