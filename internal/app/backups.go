package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace/tailrace/backup"
	"github.com/tailrace/tailrace/backup/archive"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/stores"
)

func (c *Config) backupSection() section {
	return section{
		name: "backup", present: len(c.Backup) > 0,
		validate: func(clients *stores.Set) error { return c.Backup.Validate(c.catalog, clients.FilesNames()) },
		open:     func(s *services) (service, error) { return backup.New(c.Backup, s.Surroundings), nil },
		units: func() []unit {
			return unitsOf(c, "backup", c.Backup, func(one backup.Config, j backup.JobConfig) unit {
				return unit{reads: []job.Config{j.Reading()}, target: j.To, stores: []string{j.To},
					open: func(around job.Surroundings, _ *common) (runner, error) { return backup.New(one, around), nil }}
			})
		},
	}
}

// A BackupSelection is some tables of a backup job. Either may be empty, for all.
type BackupSelection struct {
	Job    string
	Tables []string
}

// backups returns the chosen tables that the stores have. It asks neither Kafka nor any source.
func (a *App) backups(ctx context.Context, clients *stores.Set, chosen BackupSelection) (tables []archive.Table, err error) {
	jobs := a.Config.Backup.Names()
	if len(jobs) == 0 {
		return nil, errors.New("the config has no `backup` section; to reach a backup, it needs the job, and the store that its `to` names")
	}
	if chosen.Job != "" {
		if err := setting.OneOf("backup job", chosen.Job, jobs...); err != nil {
			return nil, err
		}
		jobs = []string{chosen.Job}
	}
	for _, job := range jobs {
		store := clients.Files(a.Config.Backup[job].To)
		names, err := archive.Tables(ctx, store, job)
		if err != nil {
			return nil, err
		}
		if names != nil { // A table whose manifests are lost must not be passed over.
			named, _ := a.Config.Backup[job].Named(a.Config.catalog) // The config is valid.
			for _, t := range named {
				names = append(names, t.Name)
			}
			names = slices.Compact(slices.Sorted(slices.Values(names)))
		}
		for _, pattern := range chosen.Tables {
			if !slices.ContainsFunc(names, func(name string) bool { return catalog.Match(pattern, name) }) {
				return nil, fmt.Errorf("job %s has no backup of %s in %s; %s", job, pattern, store.URL(""), hint(pattern, names))
			}
		}
		for _, name := range names {
			if len(chosen.Tables) == 0 || slices.ContainsFunc(chosen.Tables, func(pattern string) bool { return catalog.Match(pattern, name) }) {
				tables = append(tables, archive.Table{Store: store, Job: job, Name: name})
			}
		}
	}
	if tables == nil {
		return nil, errors.New("nothing has been backed up yet; run the job, or correct the store that its `to` names")
	}
	return tables, nil
}

func hint(name string, known []string) string {
	if len(known) == 0 {
		return "run the job, or correct its `to`"
	}
	return setting.Suggest(name, known)
}

// eachBackup goes on after a table fails, and returns all the errors.
func (a *App) eachBackup(ctx context.Context, chosen BackupSelection, do func(archive.Table) error) error {
	clients := stores.NewSet(a.Config.Stores)
	defer clients.Close()
	tables, err := a.backups(ctx, clients, chosen)
	for _, t := range tables {
		if failure := do(t); failure != nil && ctx.Err() == nil {
			err = errors.Join(err, fmt.Errorf("%s, %s: %w", t.Job, t.Name, failure))
		}
	}
	return cmp.Or(ctx.Err(), err)
}
