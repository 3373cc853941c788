package mysql

import (
	"context"
	"time"

	"github.com/tailrace/tailrace/internal/mysql"
	"github.com/tailrace/tailrace/internal/retry"
	pb "github.com/tailrace/tailrace/proto"
)

const (
	probeEvery = time.Second
	// hostsEvery is also how long a replica may lag before a host that is ahead of it is followed.
	hostsEvery = 5 * time.Second
)

// probe lists the server's tables, and then keeps asking where its binlog ends. Once the stream
// has passed that place, it has all that was committed before the question: a heartbeat that writes nothing.
func (s *stream) probe(ctx context.Context) error {
	conn, err := s.conn.Another(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := s.list(ctx, conn); err != nil {
		return err
	}
	for beaten := time.Now(); ; {
		asked := time.Now()
		end, err := conn.End()
		if err != nil {
			return err
		}
		beat := s.Heartbeat > 0 && asked.Sub(beaten) >= time.Duration(s.Heartbeat)
		if beat {
			beaten = asked
		}
		if err := s.at(ctx, end, func() { s.caughtUp(asked, beat) }); err != nil {
			return err
		}
		if err := retry.Sleep(ctx, probeEvery); err != nil {
			return err
		}
	}
}

func (s *stream) watchHosts(ctx context.Context, config mysql.Config) error {
	conn, err := s.conn.Another(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return config.WatchHosts(ctx, conn, hostsEvery)
}

func (s *stream) list(ctx context.Context, conn *mysql.Conn) error {
	// The first turn comes with the first event, so the server has accepted the position.
	err := s.next(ctx, func() {
		s.log.Info("the binlog is being read", "server", conn.Address(), "from", s.progress.Position)
		s.reading = true
		s.metrics.up.WithLabelValues(s.store).Set(1)
		s.requests.setTrouble(s.store, nil)
	})
	if err != nil {
		return err
	}
	names, err := conn.Tables()
	if err != nil {
		return err
	}
	s.prepareTopics(ctx, names)
	end, err := conn.End()
	if err != nil {
		return err
	}
	// Tables that the backlog creates have joined by then, and need no snapshot.
	var gap error
	if err := s.at(ctx, end, func() {
		if gap = s.checkBegun(); gap != nil {
			return
		}
		for _, name := range names {
			s.find(name)
		}
		s.listed = true
		s.release()
		s.warnOfMissing()
	}); err != nil {
		return err
	}
	return gap
}

func (s *stream) caughtUp(asked time.Time, beat bool) {
	s.health.following(string(s.conn.Address()))
	s.origin.micros = asked.UnixMicro()
	s.progress.Time = max(s.progress.Time, s.origin.micros)
	// Versions keep up with the clock, so that what a repair writes just above a row's last stays below its next.
	s.progress.Version = max(s.progress.Version, uint64(s.origin.micros))
	if beat {
		beaten := map[*route]bool{}
		for _, t := range s.byName {
			if t.live() && !beaten[t.route] {
				beaten[t.route] = true
				s.announceAll(t.route, "", &pb.Notice{Kind: &pb.Notice_Heartbeat{Heartbeat: new(pb.Heartbeat)}})
			}
		}
	}
	if !s.out.busy && len(s.out.records) == 0 {
		s.metrics.lag.advance(s.store, asked)
	} else {
		s.afterCommit(func() { s.metrics.lag.advance(s.store, asked) })
		s.moved = true
	}
}
