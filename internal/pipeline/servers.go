package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/service"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
	"github.com/assay-build/assay/sandbox"
)

// servers holds the leases of one process: its database and its services.
type servers struct {
	database *postgres.Lease
	services map[string]*service.Lease
	level    sandbox.Level
}

// served is a service that a process connected to.
type served struct {
	name string
	service.Result
}

// lease starts nothing.
func (r *run) lease(t *task, box *sandbox.Sandbox) *servers {
	s := &servers{level: t.level, services: map[string]*service.Lease{}}
	if t.database {
		s.database = r.database.Lease()
	}
	for name, section := range r.config.Services {
		if t.rules.Sandbox {
			command := r.sideCommand(t.group.tools, t.env, section.Run)
			s.services[name] = &service.Lease{Port: section.Port, Command: command, Sandbox: box, Scratch: r.dir}
		}
	}
	return s
}

// attach gives a command its endpoints, and each service the same.
func (s *servers) attach(command *sandbox.Command) error {
	for _, lease := range s.services {
		if err := s.connect(&lease.Command, lease); err != nil {
			return err
		}
	}
	return s.connect(command, nil)
}

// connect lets a command reach the servers. own is the service that it runs, or
// nil. {NAME_port} in a variable stands for a service's port.
func (s *servers) connect(command *sandbox.Command, own *service.Lease) error {
	var ports []string
	for name, lease := range s.services {
		port := lease.Port
		// In a network of its own, a service holds its port itself.
		if lease != own || s.level != sandbox.Namespaces || command.Network {
			var err error
			if port, err = lease.Attach(command, s.level); err != nil {
				return err
			}
		}
		ports = append(ports, "{"+name+"_port}", strconv.Itoa(port))
	}
	if ports != nil {
		replacer := strings.NewReplacer(ports...)
		command.Env = slices.Clone(command.Env)
		for i, pair := range command.Env {
			command.Env[i] = replacer.Replace(pair)
		}
	}
	if s.database == nil {
		return nil
	}
	return s.database.Attach(command, s.level)
}

// release ends the leases and notes in x what became of them. An error says
// that a server broke, so that x has no verdict. keep names a database to keep.
func (s *servers) release(ctx context.Context, x *execution, keep string) error {
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(s.services)) {
		if result := s.services[name].End(ctx); result.Broken != nil {
			failures = append(failures, event.Errorf(event.SandboxBroken, "cannot run the service %s: %v", name, result.Broken))
		} else if result.Started {
			x.served = append(x.served, served{name, result})
		}
	}
	if s.database != nil {
		x.database = s.database.End(ctx, keep)
		failures = append([]error{x.database.Broken}, failures...)
	}
	return errors.Join(failures...)
}

// blame fails a test for what went wrong with its servers, whatever it made of
// that. A broken migration also comes before the test's own failure.
func (r *run) blame(x *execution, result *output.Result) {
	v := &result.Verdict
	if x.database.Migration != nil {
		result.Output = "" // It only repeats the refusal.
		*v = event.Verdict{Name: v.Name, Status: event.Failed, Failure: r.migrationFailure(x.database.Migration)}
	}
	for _, s := range x.served {
		if s.Failure != "" && v.Status != event.Failed {
			v.Status, v.SkipReason = event.Failed, ""
			v.Failure = &event.Failure{Code: event.ServiceFailed, Message: "the service " + s.name + " " + s.Failure}
		}
	}
}

// attachments gives what a test's servers have to say of its failure.
func (x *execution) attachments() []event.Attachment {
	attachments := x.databaseAttachments()
	for _, s := range x.served {
		title := "service " + s.name
		if s.Failure != "" {
			title += ", which " + s.Failure
		}
		attachments = append(attachments, event.Attachment{Title: title, Text: s.Output})
	}
	for i := range attachments {
		attachments[i].Text = x.task.env.secrets.Redact(attachments[i].Text)
	}
	return attachments
}
