package main

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/tailrace/tailrace/internal/app"
	"github.com/tailrace/tailrace/proto/record"
)

// version is what the Go toolchain stamped: a tag, or a commit and its date.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

type versionCommand struct{}

func (versionCommand) Run(a *app.App) error {
	if a.JSON {
		return json.NewEncoder(a.Out).Encode(struct {
			Version      string `json:"version"`
			RecordFormat int    `json:"record_format"`
			Go           string `json:"go"`
		}{a.Version, record.FormatVersion, runtime.Version()})
	}
	_, err := fmt.Fprintf(a.Out, "tailrace %s, record format %d, %s\n", a.Version, record.FormatVersion, runtime.Version())
	return err
}
