package penalty

import "sync"

// Shared is one View, open for as long as anyone holds it. Its holders must agree on the brokers and the topic.
// The zero value is ready to use.
type Shared struct {
	mu      sync.Mutex
	view    *View
	holders int
}

// Hold returns the View, which lasts until Release.
func (s *Shared) Hold(config ViewConfig) (_ *View, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders == 0 {
		if s.view, err = OpenView(config); err != nil {
			return nil, err
		}
	}
	s.holders++
	return s.view, nil
}

// Release undoes a Hold that succeeded.
func (s *Shared) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders--; s.holders == 0 {
		s.view.Close()
		s.view = nil
	}
}
