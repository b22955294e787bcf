package worker

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Usage is like "set-replicas REPLICAS [NAME]".
func (s FunctionSignature) Usage() string {
	words := []string{s.FunctionName}
	for _, p := range s.Parameters {
		if word := strings.ToUpper(p.ParameterName); p.Required {
			words = append(words, word)
		} else {
			words = append(words, "["+word+"]")
		}
	}
	return strings.Join(words, " ")
}

// Bind checks arguments, and returns them by name with their parameters' types. Its
// errors do not repeat a value, which may be a secret.
func (s FunctionSignature) Bind(arguments []FunctionArgument) (map[string]any, error) {
	refuse := func(format string, args ...any) error {
		return fmt.Errorf("%s: %s; usage: %s", s.FunctionName, fmt.Sprintf(format, args...), s.Usage())
	}
	bound, next := map[string]any{}, 0
	for _, argument := range arguments {
		i := slices.IndexFunc(s.Parameters, func(p FunctionParameter) bool { return p.ParameterName == argument.ParameterName })
		if argument.ParameterName == "" {
			if i, next = next, next+1; i >= len(s.Parameters) {
				return nil, refuse("it has too many arguments")
			}
		} else if i < 0 {
			return nil, refuse("it has no parameter %.40q", argument.ParameterName)
		}
		p := s.Parameters[i]
		value, fault := p.convert(argument.Value)
		if _, again := bound[p.ParameterName]; again {
			fault = "is given twice"
		}
		if fault != "" {
			return nil, refuse("%s %s", strings.ToUpper(p.ParameterName), fault)
		}
		bound[p.ParameterName] = value
	}
	for _, p := range s.Parameters {
		if _, given := bound[p.ParameterName]; p.Required && !given {
			return nil, refuse("%s is missing", strings.ToUpper(p.ParameterName))
		}
	}
	return bound, nil
}

func (p FunctionParameter) convert(value any) (_ any, fault string) {
	if number, ok := value.(float64); ok && number == math.Trunc(number) && math.Abs(number) < 1<<53 {
		value = int64(number)
	}
	switch text, isText := value.(string); {
	case p.DataType == DataTypeInt:
		n, err := strconv.Atoi(fmt.Sprint(value))
		if err != nil {
			return nil, "must be a whole number"
		} else if p.Min != nil && n < *p.Min {
			return nil, fmt.Sprint("must be at least ", *p.Min)
		} else if p.Max != nil && n > *p.Max {
			return nil, fmt.Sprint("must be at most ", *p.Max)
		}
		return n, ""
	case p.DataType == DataTypeBool:
		if truth, err := strconv.ParseBool(fmt.Sprint(value)); err == nil {
			return truth, ""
		}
		return nil, "must be true or false"
	case !isText:
		return nil, "must be a string"
	case len(p.EnumValues) > 0 && !slices.Contains(p.EnumValues, text):
		return nil, "must be one of " + strings.Join(p.EnumValues, ", ")
	case p.Regexp != "" && !matches(p.Regexp, text):
		return nil, strings.TrimSpace("must match " + p.Regexp + " " + strings.TrimSuffix("("+strings.TrimSuffix(p.Description, ".")+")", "()"))
	default:
		return text, ""
	}
}

// maxPatterns bounds the cache, since any caller may bind by signatures of its own.
const maxPatterns = 256

var patterns struct {
	sync.Mutex
	compiled map[string]*regexp.Regexp
}

// matches keeps its patterns, as a bulk edit binds the same call for every unit.
func matches(pattern, text string) bool {
	patterns.Lock()
	compiled, known := patterns.compiled[pattern]
	if !known {
		if patterns.compiled == nil || len(patterns.compiled) >= maxPatterns {
			patterns.compiled = map[string]*regexp.Regexp{}
		}
		compiled, _ = regexp.Compile(pattern)
		patterns.compiled[pattern] = compiled
	}
	patterns.Unlock()
	return compiled != nil && compiled.MatchString(text)
}
