package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/serve"
	"github.com/tailrace/tailrace/internal/setting"
)

// routes are the same in every process, whichever services it runs.
func (a *App) routes(s *services) []serve.Route {
	routes := slices.Concat(a.observer(s).Routes(), a.consoleRoutes(s), []serve.Route{
		a.steering(s, "pause", nil, func(a *App, ctx context.Context, o JobOptions, _ url.Values) error { return a.Pause(ctx, o) }),
		a.steering(s, "resume", nil, func(a *App, ctx context.Context, o JobOptions, _ url.Values) error { return a.Resume(ctx, o) }),
		a.steering(s, "rewind", []string{"to"}, func(a *App, ctx context.Context, o JobOptions, q url.Values) error {
			return a.Rewind(ctx, o, q.Get("to"))
		}),
	})
	for _, section := range a.Config.sections() {
		if section.present && section.routes != nil {
			routes = append(routes, section.routes(s)...)
		}
	}
	return routes
}

// A refusal is a command's error that trying again would not mend.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func (a *App) steering(s *services, verb string, required []string, do func(*App, context.Context, JobOptions, url.Values) error) serve.Route {
	return serve.Route{Pattern: "POST /v1/jobs/{job}/" + verb, Access: serve.Admin, Handler: func(w http.ResponseWriter, r *http.Request) {
		query, err := parameters(r, required)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), pauseTimeout+15*time.Second) // Half a rewind stops a job.
		defer cancel()
		options, results := JobOptions{Job: r.PathValue("job"), Table: query.Get("table")}, []outcome{}
		board, err := s.SyncedBoard(ctx)
		missing := errors.Is(err, control.ErrNoJobs)
		if err == nil {
			_, err = board.Tasks(options.Job, options.Table)
			missing = err != nil
		}
		if err == nil {
			caller := *a
			caller.outcomes = &results
			err = do(&caller, ctx, options, query)
			a.Log.Info("a job was steered over HTTP", "command", verb, "job", options.Job, "query", r.URL.RawQuery, "from", r.RemoteAddr, "error", err)
		}
		switch _, refused := errors.AsType[refusal](err); {
		case missing:
			http.Error(w, err.Error(), http.StatusNotFound)
		case refused:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string][]outcome{"results": results}) // Only the caller's leaving can fail it.
		}
	}}
}

// parameters refuses whatever might be a `table` gone astray, since the command would then be for all of a job's.
func parameters(r *http.Request, required []string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if r.ContentLength != 0 {
		err = errors.New("it takes no body; put the parameters in the URL")
	}
	for name, values := range query {
		err = cmp.Or(err, setting.OneOf("parameter", name, append([]string{"table"}, required...)...))
		if len(values) > 1 || values[0] == "" {
			err = cmp.Or(err, errors.New("give `"+name+"` once, with a value"))
		}
	}
	for _, name := range required {
		if !query.Has(name) {
			err = cmp.Or(err, errors.New("it needs the parameter `"+name+"`"))
		}
	}
	return query, err
}
