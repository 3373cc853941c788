// Package check holds what each part of Tailrace reports to `tailrace check`.
package check

// A Level says how much a finding matters.
type Level string

// Only Fail makes `tailrace check` exit with an error.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

// A Finding is one thing that was looked at. Unless it is OK, its message includes the remedy.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// A Report collects the findings about one subject.
type Report struct {
	Subject  string
	Findings []Finding
}

// Add appends a finding.
func (r *Report) Add(level Level, message string) {
	r.Findings = append(r.Findings, Finding{level, r.Subject, message})
}

// Failed adds err as a failure and reports true, unless it is nil.
func (r *Report) Failed(err error) bool {
	if err != nil {
		r.Add(Fail, err.Error())
	}
	return err != nil
}
