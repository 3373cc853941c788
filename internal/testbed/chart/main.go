// Command chart draws the README's chart from the figures in the manual's performance page.
package main

import (
	"fmt"
	"html"
	"os"
	"strconv"
	"strings"
)

//go:generate go run .

const (
	source = "../../../docs/performance.md"
	target = "../../../docs/speed.svg"
)

// A panel compares Tailrace, which comes first, with a baseline, in one column of one table.
type panel struct {
	title  string
	table  string // how its first heading starts
	column string
	bars   [2]bar
}

type bar struct{ label, row string }

func panels() []panel {
	hbase := [2]bar{{"Tailrace", "Tailrace"}, {"A tuned Java producer", "A tuned Java producer in the RegionServer"}}
	return []panel{
		{"HBase to Kafka: rows a second", "3 million rows of one cell", "Rows a second", hbase},
		{"The RegionServer's CPU for that: seconds a million rows; less is better", "3 million rows of one cell", "RegionServer CPU", hbase},
		{"MySQL to Kafka: rows a second", "1 million rows of 8 columns", "Rows a second", [2]bar{{"Tailrace", "Tailrace's stream"}, {"Debezium", "Debezium's stream"}}},
		{"HBase to HBase: rows a second", "500,000 rows of one cell", "Rows a second", [2]bar{{"Tailrace", "Endpoint, bridge, Kafka and replayer at once"}, {"HBase's replication", "HBase's own replication"}}},
	}
}

func main() {
	page, err := os.ReadFile(source)
	var svg string
	if err == nil {
		svg, err = draw(string(page))
	}
	if err == nil {
		err = os.WriteFile(target, []byte(svg), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chart:", err)
		os.Exit(1)
	}
}

func draw(page string) (string, error) {
	const width, margin, labels, longest, panelHeight, barHeight = 680, 16, 160, 430, 84, 20
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n", width, margin+panelHeight*len(panels()))
	svg.WriteString(`<rect width="100%" height="100%" rx="6" fill="#fff"/>` + "\n")
	for i, p := range panels() {
		var texts [2]string
		var values [2]float64
		for j, b := range p.bars {
			var err error
			if texts[j], values[j], err = figure(page, p.table, b.row, p.column); err != nil {
				return "", err
			}
		}
		top := margin + i*panelHeight
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", margin, top+10, html.EscapeString(p.title))
		for j, color := range [2]string{"#0969da", "#afb8c1"} {
			y, length := top+20+j*(barHeight+4), int(longest*values[j]/max(values[0], values[1]))
			fmt.Fprintf(&svg, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="%d" fill="%s"/><text x="%d" y="%[2]d">%[10]s</text>`+"\n",
				margin, y+15, html.EscapeString(p.bars[j].label), margin+labels, y, length, barHeight, color, margin+labels+length+6, texts[j])
		}
	}
	return svg.String() + "</svg>\n", nil
}

// figure finds a cell of one of the page's tables.
func figure(page, table, row, column string) (text string, value float64, err error) {
	_, rest, _ := strings.Cut(page, "\n| "+table)
	rest, _, _ = strings.Cut(rest, "\n\n")
	lines := strings.Split("| "+strings.ReplaceAll(rest, "**", ""), "\n")
	for _, line := range lines[1:] {
		cells := strings.Split(line, "|")
		for i, heading := range strings.Split(lines[0], "|") {
			if strings.TrimSpace(heading) == column && i < len(cells) && strings.TrimSpace(cells[1]) == row {
				text = strings.TrimSpace(cells[i])
				value, err = strconv.ParseFloat(strings.NewReplacer(",", "", "k", "e3").Replace(text), 64)
				return text, value, err
			}
		}
	}
	return "", 0, fmt.Errorf("the table %q has no row %q with a column %q; correct the page, or the chart's panels", table, row, column)
}
