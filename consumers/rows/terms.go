package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/visibility"
)

// terms are what decides, beside its cells, what a row shows.
type terms struct {
	families []familyTerms // that are kept; tables have few, so a scan beats a map
	shipped  [][]byte      // those of them that have a replication scope
	text     string        // changes when the rows must be seeded again
}

type familyTerms struct {
	name    string
	rules   visibility.Rules
	refusal error
}

func termsOf(schema hbase.Schema, keep catalog.Selection) *terms {
	t := &terms{text: keep.String()}
	for _, f := range slices.SortedFunc(slices.Values(schema.Families), func(a, b hbase.Family) int { return strings.Compare(a.Name, b.Name) }) {
		if !keep.Touches([]byte(f.Name)) {
			continue
		}
		rules, refusal := visibility.RulesOf(f)
		t.families = append(t.families, familyTerms{f.Name, rules, refusal})
		if f.Replicated() {
			t.shipped = append(t.shipped, []byte(f.Name))
			t.text += fmt.Sprintf(" %+q/%d/%d/%d", f.Name, rules.Versions, rules.MinVersions, rules.TTL)
		}
	}
	return t
}

// family gives HBase's defaults for one that is gone, or too new to be known. The terms soon change for that.
func (t *terms) family(name []byte) familyTerms {
	for _, f := range t.families {
		if f.name == string(name) {
			return f
		}
	}
	return familyTerms{rules: visibility.Rules{Versions: 1}}
}

func (t *terms) rules(family []byte) visibility.Rules { return t.family(family).rules }

func (t *terms) refusal(family []byte) error { return t.family(family).refusal }
