package recycler

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvkeeper/pvkeeper/internal/recycle"
	"github.com/pvkeeper/pvkeeper/internal/workerpod"
	"github.com/pvkeeper/pvkeeper/jobs"
)

// handOn ends a borrow that has its proof.
func (s *step) handOn(ctx context.Context) (recycle.Decision, error) {
	s.busy = true
	if wait, err := s.letGo(ctx, "the volume is empty"); err != nil || wait.State != "" {
		return wait, err
	}
	s.busy = false
	s.HandOn(s.at.Truncate(time.Second))
	return s.Audit.Decision(), nil
}

// giveBack ends a borrow without proof. The volume is Released again, to nobody.
func (s *step) giveBack(ctx context.Context, why recycle.Decision) (recycle.Decision, error) {
	r := s.Record
	r.Borrow.Job, r.Borrow.Proof, r.Progress.Redo = jobs.Checkpoint{}, "", true
	s.busy = true
	if wait, err := s.letGo(ctx, "the scrub is stopping"); err != nil || wait.State != "" {
		return wait, err
	}
	if s.pointsAtUs() {
		s.restoreClaimRef()
	}
	s.busy, r.Borrow = false, nil
	return why, nil
}

// sweep removes a claim and a pod whose record someone has removed from the PV.
func (s *step) sweep(ctx context.Context, d recycle.Decision) (recycle.Decision, error) {
	if wait, err := s.letGo(ctx, "a scrub has lost its record"); err != nil || wait.State != "" {
		return wait, err
	}
	return d.Until(soon), nil
}

// letGo removes our pod and then our claim. It returns what it is waiting for, or nothing once they are gone.
func (s *step) letGo(ctx context.Context, because string) (recycle.Decision, error) {
	waitFor := func(what string) recycle.Decision {
		return recycle.Say(recycle.Scrubbing, recycle.ReasonReturning, "%s; waiting for %s", because, what).Until(poll)
	}
	name := s.opts.Namespace + "/" + recycle.ClaimName(s.PV)
	if gone, err := s.jobs.Stop(ctx, s.job()); err != nil || !gone {
		if why := s.overdue(ctx); why != "" {
			s.busy = false
			return recycle.Say(recycle.Blocked, jobs.ReasonPodStopping, "%s", why).Until(poll), err
		}
		return waitFor("pod " + name + " to stop"), err
	}
	if s.pointsAtUs() && !s.Retained() && s.PV.DeletionTimestamp == nil {
		// Releasing our claim would set the other controller off.
		s.busy = false
		return s.NotRetained(), nil
	}
	// The binder rebinds a volume to any claim that still names it, so the claim must be gone first.
	if s.claim != nil {
		return waitFor("claim " + name + " to go"), s.deleteClaim(ctx)
	}
	if s.pointsAtUs() && !recycle.LooksReleased(s.PV) {
		return waitFor("the binder to see that our claim has gone"), nil
	}
	return recycle.Decision{}, nil
}

// overdue keeps the volumes of a dead node from holding every slot.
func (s *step) overdue(ctx context.Context) string {
	pod := s.job().Pod
	if s.client.Get(ctx, client.ObjectKeyFromObject(pod), pod) != nil {
		return ""
	}
	return workerpod.Overdue(pod, s.at)
}
