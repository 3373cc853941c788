package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tailrace/tailrace/abuse/gateway"
	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/internal/setting"
	pb "github.com/tailrace/tailrace/proto"
)

// GatewayOptions say how to reach a PenaltyGateway.
type GatewayOptions = gateway.DialOptions

// PenaltyOptions are what the penalty commands take; each uses some.
type PenaltyOptions struct {
	Gateway GatewayOptions
	Subject string
	Shadow  bool
	Kind    string
	For     time.Duration
	Reason  string
	Actor   string
	Since   string
}

func (a *App) gatewayConfig() gateway.Config {
	if a.Config.Abuse == nil {
		return gateway.DefaultConfig()
	}
	return a.Config.Abuse.GatewayConfig
}

func (a *App) callGateway(ctx context.Context, options PenaltyOptions, call func(context.Context, pb.PenaltyServiceClient) error) error {
	if options.Subject != "" {
		if err := penalty.CheckSubject(options.Subject); err != nil {
			return err
		}
	}
	conn, err := a.gatewayConfig().Dial(options.Gateway)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = call(ctx, pb.NewPenaltyServiceClient(conn))
	switch answer, ok := status.FromError(err); {
	case err == nil || !ok:
		return err
	case answer.Code() == codes.Unavailable, answer.Code() == codes.DeadlineExceeded:
		return fmt.Errorf("the gateway at %s cannot answer: %s; start it with `tailrace run abuse`, or see `tailrace check`", conn.Target(), answer.Message())
	case answer.Code() == codes.Unauthenticated:
		return fmt.Errorf("the gateway at %s wants another token; name its file with --token-file", conn.Target())
	default:
		return errors.New(answer.Message())
	}
}

func (a *App) noteStale(stale bool) {
	if stale {
		fmt.Fprintln(a.Notes, "# the gateway has lost Kafka, and this is the last that it knew")
	}
}

func penaltiesOf(protos []*pb.Penalty) []penalty.Penalty {
	penalties := make([]penalty.Penalty, len(protos))
	for i, p := range protos {
		penalties[i] = penalty.FromProto(p)
	}
	return penalties
}

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 -07:00") }

// ListPenalties prints those in force.
func (a *App) ListPenalties(ctx context.Context, options PenaltyOptions) error {
	var all []penalty.Penalty
	err := a.callGateway(ctx, options, func(ctx context.Context, client pb.PenaltyServiceClient) error {
		for req := (&pb.ListRequest{Subject: options.Subject, IncludeShadow: options.Shadow}); ; {
			page, err := client.List(ctx, req)
			all = append(all, penaltiesOf(page.GetPenalties())...)
			if req.PageToken = page.GetNextPageToken(); req.PageToken == "" {
				a.noteStale(page.GetStale())
				return err
			}
		}
	})
	if err == nil && len(all) == 0 {
		fmt.Fprintln(a.Notes, "# no penalties are in force")
	}
	if err != nil || len(all) == 0 {
		return err
	}
	return a.printPenalties(all)
}

func (a *App) printPenalties(penalties []penalty.Penalty) error {
	if a.JSON {
		for _, p := range penalties {
			if err := jsonLines(a.Out).Encode(p); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SUBJECT\tKIND\tUNTIL\tBY\tREASON")
	for _, p := range penalties {
		kind, by := p.Kind, "rule "+p.Rule
		if p.Shadow {
			kind += " (shadow)"
		}
		if p.Rule == "" {
			by = printable(p.Actor)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", printable(p.Subject), kind, localTime(p.Until), by, printable(p.Reason))
	}
	return table.Flush()
}

// CheckPenalty prints what an application is told about a subject.
func (a *App) CheckPenalty(ctx context.Context, options PenaltyOptions) error {
	return a.callGateway(ctx, options, func(ctx context.Context, client pb.PenaltyServiceClient) error {
		answer, err := client.Check(ctx, &pb.CheckRequest{Subject: options.Subject})
		if err != nil {
			return err
		}
		a.noteStale(answer.GetStale())
		switch penalties := penaltiesOf(answer.GetPenalties()); {
		case a.JSON:
			return jsonLines(a.Out).Encode(struct {
				Subject   string            `json:"subject"`
				Penalized bool              `json:"penalized"`
				Penalties []penalty.Penalty `json:"penalties"`
				Stale     bool              `json:"stale,omitempty"`
			}{options.Subject, answer.GetPenalized(), penalties, answer.GetStale()})
		case answer.GetPenalized():
			return a.printPenalties(penalties)
		}
		_, err = fmt.Fprintf(a.Out, "%s has no penalty\n", printable(options.Subject))
		return err
	})
}

// Ban returns once checks see the ban.
func (a *App) Ban(ctx context.Context, options PenaltyOptions) error {
	options.Gateway.Write = true
	return a.callGateway(ctx, options, func(ctx context.Context, client pb.PenaltyServiceClient) error {
		done, err := client.Ban(ctx, &pb.BanRequest{
			Subject: options.Subject, Kind: options.Kind, Duration: durationpb.New(options.For), Reason: options.Reason, Actor: options.Actor,
		})
		if err != nil {
			return err
		}
		return a.printPenalties([]penalty.Penalty{penalty.FromProto(done.GetPenalty())})
	})
}

// Pardon returns once checks see the pardon.
func (a *App) Pardon(ctx context.Context, options PenaltyOptions) error {
	options.Gateway.Write = true
	return a.callGateway(ctx, options, func(ctx context.Context, client pb.PenaltyServiceClient) error {
		done, err := client.Pardon(ctx, &pb.PardonRequest{Subject: options.Subject, Reason: options.Reason, Actor: options.Actor})
		if err != nil {
			return err
		}
		if a.JSON {
			return jsonLines(a.Out).Encode(struct {
				penalty.Pardon
				Lifted []penalty.Penalty `json:"lifted"`
			}{penalty.PardonFromProto(done.GetPardon()), penaltiesOf(done.GetLifted())})
		}
		_, err = fmt.Fprintf(a.Out, "%s is pardoned; penalties lifted: %d\n", printable(options.Subject), len(done.GetLifted()))
		return err
	})
}

// AuditPenalties prints who has banned and pardoned, oldest first. It reads Kafka, and needs no gateway.
func (a *App) AuditPenalties(ctx context.Context, options PenaltyOptions) (err error) {
	var since time.Time
	if options.Since != "" {
		if since, err = setting.ParseMoment(options.Since, time.Now()); err != nil {
			return fmt.Errorf("--since: %w", err)
		}
	}
	table := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	if !a.JSON {
		fmt.Fprintln(table, "TIME\tSUBJECT\tACTION\tACTOR\tCREDENTIAL\tFROM\tREASON")
	}
	for entry, err := range penalty.ReadAudit(ctx, a.Config.Kafka, a.gatewayConfig().Topic) {
		switch {
		case err != nil:
			return err
		case entry.Time.Before(since) || cmp.Or(options.Subject, entry.Subject()) != entry.Subject():
		case a.JSON:
			if err := jsonLines(a.Out).Encode(entry); err != nil {
				return err
			}
		default:
			action, actor, reason := describeAudit(entry)
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", localTime(entry.Time), printable(entry.Subject()), printable(action),
				printable(actor), printable(entry.Credential), printable(entry.Address), printable(reason))
		}
	}
	return table.Flush()
}

func describeAudit(entry penalty.Audit) (action, actor, reason string) {
	if ban := entry.Ban; ban != nil {
		return fmt.Sprintf("%s for %s", ban.Kind, setting.Duration(ban.Until.Sub(ban.Issued))), ban.Actor, ban.Reason
	}
	return "pardon", entry.Pardon.Actor, entry.Pardon.Reason
}
