package setting

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A problem is an error about one key, which Load can turn into a line number.
type problem struct {
	key []string
	err error
}

func (p *problem) Error() string { return strings.Join(p.key, ".") + ": " + p.err.Error() }

func (p *problem) Unwrap() error { return p.err }

// In says that err concerns key, or something under it. It returns nil for nil.
func In(key string, err error) error {
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*problem](err); ok {
		return &problem{append([]string{key}, p.key...), p.err}
	}
	return &problem{[]string{key}, err}
}

// Suggest helps with a word that is not among the known ones: it names the likely
// spelling, or else lists them.
func Suggest(word string, known []string) string {
	if len(known) == 0 {
		return "there are none"
	}
	known = slices.Sorted(slices.Values(known))
	distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(to)) }
	best := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(best) <= max(2, len(best)/3) && distance(best) < len(best) {
		return fmt.Sprintf("did you mean %q?", best)
	}
	const most = 20
	if len(known) > most {
		known = append(known[:most], "...")
	}
	return "choose from " + strings.Join(known, ", ")
}

// OneOf returns an error with a suggestion unless word is among the known ones.
func OneOf(what, word string, known ...string) error {
	if slices.Contains(known, word) {
		return nil
	}
	return fmt.Errorf("unknown %s %q; %s", what, word, Suggest(word, known))
}
