import pytest

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.binding.vocabulary import Vocabulary
from reconlint.analysis.program import Program
from reconlint.analysis.project_facts.watches import Change, Watches
from reconlint.project.files import Files
from reconlint.project.go import GoSymbols

SOURCE = """package widgets

import (
	"context"

	v1 "example.com/op/api/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

type Reconciler struct{}

func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{}, nil
}

type quiet struct{ predicate.GenerationChangedPredicate }

func specOnly() predicate.Predicate {
	return predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool {
			return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration()
		},
		DeleteFunc: func(e event.DeleteEvent) bool { return false },
	}
}

func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).WATCHES.Complete(r)
}
"""
MAIN = "For(&v1.Widget{})"
GENERATION = "predicate.GenerationChangedPredicate{}"


@pytest.mark.parametrize(
    ("calls", "status_update", "delete"),
    [
        (MAIN, True, True),
        (f"For(&v1.Widget{{}}, builder.WithPredicates({GENERATION}))", False, True),
        (f"{MAIN}.Owns(&v1.Part{{}}, builder.WithPredicates({GENERATION}))", True, True),
        (f"{MAIN}.WithEventFilter(predicate.Or({GENERATION}, predicate.LabelChangedPredicate{{}}))", False, True),
        (f"{MAIN}.WithEventFilter(predicate.Or({GENERATION}, predicate.Funcs{{}}))", True, True),
        (f"{MAIN}.WithEventFilter(predicate.Not({GENERATION}))", True, False),
        (f"{MAIN}.WithEventFilter(predicate.NewPredicateFuncs(v1.IsOurs))", True, True),
        (f"{MAIN}.WithEventFilter(quiet{{}})", False, True),
        (f"{MAIN}.WithEventFilter(specOnly())", False, False),
        (f"{MAIN}.WithEventFilter(v1.Unread())", None, None),
    ],
)
def test_predicates_decide_which_changes_start_a_reconcile(tmp_path, calls, status_update, delete):
    (tmp_path / "controller.go").write_text(SOURCE.replace("WATCHES", calls))
    files = Files(tmp_path)
    program = Program(files, GoSymbols(files), Vocabulary({}))
    watches = Watches(Binder(program), program.all_roots()[0])
    assert (watches.passes(Change.STATUS_UPDATE), watches.passes(Change.DELETE)) == (status_update, delete)
