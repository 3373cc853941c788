package penalty

import (
	"context"
	"time"
)

// An Onlooker has a View only while someone keeps asking, so it needs no closing. It is safe for concurrent use.
type Onlooker struct {
	Config ViewConfig
	// Linger is how long the View outlasts a question.
	Linger time.Duration

	shared Shared
}

// Current returns the penalties in force, and the shadows, in order of subject.
func (o *Onlooker) Current(ctx context.Context) (penalties []Penalty, _ error) {
	view, err := o.shared.Hold(o.Config)
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(o.Linger, o.shared.Release)
	if err := view.Sync(ctx); err != nil {
		return nil, err
	}
	for _, subject := range view.Subjects() {
		penalties = append(penalties, view.Standing(subject).WithShadows(view.config.Now())...)
	}
	return penalties, nil
}
