package health

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"

	"github.com/lockstep-fleet/lockstep/internal/kube/object"
)

// The annotations that replace kstatus for an object, each with an expression in
// CEL. Being on the object, they hold for status, rollback and recovery too.
const (
	AnnotationHealthy = "lockstep.dev/healthy-when"
	AnnotationFailed  = "lockstep.dev/failed-when"
)

const (
	maxRuleLength = 4096
	maxRuleCost   = 1_000_000
)

var (
	ruleEnvironment = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxRuleLength),
			cel.Variable("self", cel.DynType), cel.Variable("metadata", cel.DynType),
			cel.Variable("spec", cel.DynType), cel.Variable("status", cel.DynType))
	})
	compiledRules sync.Map
)

func compileRule(expression string) (cel.Program, error) {
	compile, _ := compiledRules.LoadOrStore(expression, sync.OnceValues(func() (cel.Program, error) {
		env, err := ruleEnvironment()
		if err != nil {
			return nil, err
		}
		ast, issues := env.Compile(expression)
		if issues.Err() != nil {
			first, _, _ := strings.Cut(issues.Err().Error(), "\n")
			return nil, errors.New(strings.TrimPrefix(first, "ERROR: <input>:"))
		}
		if result := ast.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
			return nil, fmt.Errorf("it gives a %s, not true or false", result)
		}
		return env.Program(ast, cel.CostLimit(maxRuleCost))
	}))
	return compile.(func() (cel.Program, error))()
}

// CheckRule says what is wrong with an expression, if anything.
func CheckRule(expression string) error {
	_, err := compileRule(expression)
	return err
}

// holds is false, with a reason, for a rule that reads a field not yet there.
func holds(expression string, m object.Map) (bool, error) {
	program, err := compileRule(expression)
	if err != nil {
		return false, err
	}
	part := func(name string) object.Map { return object.Get[object.Map](m, name) }
	result, _, err := program.Eval(map[string]any{"self": m, "metadata": part("metadata"), "spec": part("spec"), "status": part("status")})
	return err == nil && result.Value() == true, err
}

// applyRules lets an object's own rules overrule the verdict so far.
func (r *Report) applyRules(m object.Map) {
	healthy := object.Get[string](m, "metadata", "annotations", AnnotationHealthy)
	failed := object.Get[string](m, "metadata", "annotations", AnnotationFailed)
	if healthy+failed == "" {
		return
	}
	if seen, ok := object.Get[any](m, "status", "observedGeneration").(int64); ok && seen < object.Get[int64](m, "metadata", "generation") {
		r.State, r.Message = Progressing, "its status is of an earlier generation"
		return
	}
	if failed != "" {
		if yes, _ := holds(failed, m); yes {
			r.State, r.Message = Failed, "the rule "+failed+" holds"
			return
		}
	}
	if healthy == "" {
		return
	}
	yes, err := holds(healthy, m)
	r.State, r.Message = Progressing, "the rule "+healthy+" does not hold"
	if yes {
		r.State, r.Message = Healthy, ""
	} else if err != nil {
		r.Message += " (" + err.Error() + ")"
	}
}
