package worker

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// FunctionTimeout bounds a chain of functions on one unit.
const FunctionTimeout = 30 * time.Second

// Function is a signature and its code.
type Function struct {
	FunctionSignature
	Toolchains []ToolchainType
	// Run leaves its outcome in the call. It is called for several units at once.
	Run func(context.Context, *Call) error
}

// Call is one use of a function on one unit.
type Call struct {
	FunctionContext
	FunctionOutput
	// Args holds the arguments that were given, checked and converted, by name.
	Args map[string]any
	// Data may be replaced by a mutating function, but not changed in place.
	Data []byte
}

// Functions is a [FunctionWorker] that checks arguments, runs chains, and contains
// a function that panics or hangs.
type Functions []Function

// Info implements [FunctionWorker].
func (fs Functions) Info() FunctionWorkerInfo {
	byToolchain := map[ToolchainType]map[string]FunctionSignature{}
	for _, f := range fs {
		for _, toolchain := range f.Toolchains {
			if byToolchain[toolchain] == nil {
				byToolchain[toolchain] = map[string]FunctionSignature{}
			}
			byToolchain[toolchain][f.FunctionName] = f.FunctionSignature
		}
	}
	return FunctionWorkerInfo{ToolchainTypes: slices.Sorted(maps.Keys(byToolchain)), SupportedFunctions: byToolchain}
}

func (fs Functions) find(toolchain ToolchainType, name string) (*Function, error) {
	var formats []ToolchainType
	var names []string
	for i, f := range fs {
		if f.FunctionName == name && slices.Contains(f.Toolchains, toolchain) {
			return &fs[i], nil
		} else if f.FunctionName == name {
			formats = append(formats, f.Toolchains...)
		}
	}
	if formats != nil {
		return nil, fmt.Errorf("function %s is for %v, not for %s", name, formats, toolchain)
	}
	for _, f := range fs {
		names = append(names, f.FunctionName)
	}
	return nil, fmt.Errorf("there is no function %.80q; there are %s", name, strings.Join(names, ", "))
}

// Invoke implements [FunctionWorker]. No function runs unless all the calls are valid.
func (fs Functions) Invoke(fc FunctionWorkerContext, request FunctionInvocationRequest) (FunctionInvocationResponse, error) {
	functions, calls := make([]*Function, len(request.FunctionInvocations)), make([]Call, len(request.FunctionInvocations))
	for i, invocation := range request.FunctionInvocations {
		f, err := fs.find(request.ToolchainType, invocation.FunctionName)
		if err == nil {
			calls[i].Args, err = f.Bind(invocation.Arguments)
		}
		if err != nil {
			return FunctionInvocationResponse{}, err
		}
		functions[i], calls[i].FunctionContext, calls[i].FunctionName = f, request.FunctionContext, f.FunctionName
	}
	ctx, cancel := context.WithTimeoutCause(fc.Context(), FunctionTimeout, errHung)
	defer cancel()
	response := FunctionInvocationResponse{Success: true, ConfigData: request.ConfigData}
	for i, f := range functions {
		call := &calls[i]
		call.Data = response.ConfigData
		if err := contain(ctx, func() error { return f.Run(ctx, call) }); err != nil {
			return FunctionInvocationResponse{ConfigData: request.ConfigData, ErrorMessages: []string{f.FunctionName + ": " + err.Error()}}, nil
		}
		if call.Changed = f.Mutating && !bytes.Equal(call.Data, response.ConfigData); call.Changed {
			response.ConfigData = call.Data
		}
		if f.Filtering && len(call.Failures) > 0 {
			return FunctionInvocationResponse{Success: true, ConfigData: request.ConfigData, Filtered: true}, nil
		}
		response.Outputs = append(response.Outputs, call.FunctionOutput)
	}
	return response, nil
}

var errHung = fmt.Errorf("it did not finish within %s", FunctionTimeout)

// contain returns when ctx ends, even if do never does.
func contain(ctx context.Context, do func() error) error {
	done := make(chan error, 1)
	go func() { done <- caught(do) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// caught turns a panic into an error.
func caught(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %.200v", cause)
		}
	}()
	return do()
}
