package tools_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestTools_ExistByGrants(t *testing.T) {
	r := start(t, "")
	r.connections = api("https://api.invalid")
	r.sync(role("bare"), role("caller", "connection.call@api"), role("proposer", "unit.propose@shop"), role("reader", "unit.read@shop"),
		role("runner", "function.run@shop"), role("watcher", "cluster.read@east"), role("editor", "stack.propose@platform"))
	for name, want := range map[string]string{"bare": "", "caller": "call_connection", "proposer": "propose_change",
		"reader": "query_units read_unit unit_status", "runner": "run_function",
		"watcher": "query_releases query_stacks release_status stack_status", "editor": "propose_stack_change read_stack_file"} {
		var got []string
		for _, tool := range r.run(name).tools {
			schema, compiler := must(jsonschema.UnmarshalJSON(bytes.NewReader(tool.InputSchema))), jsonschema.NewCompiler()
			must(0, compiler.AddResource("urn:tool", schema))
			must(compiler.Compile("urn:tool"))
			equal(t, schema.(object)["type"], "object")
			if tool.Name != "send_message" && tool.Name != "report_spend" {
				got = append(got, tool.Name)
			}
		}
		equal(t, slices.Sorted(slices.Values(got)),
			slices.Sorted(strings.FieldsSeq(want+" memory_delete memory_read memory_search memory_write")))
	}
}

func TestTools_DecodeStrictly(t *testing.T) {
	r := start(t, "")
	r.sync(role("ann"))
	ann := r.run("ann")
	ann.refused("memory_write", object{"key": "a"}, "text is required")
	ann.refused("memory_write", object{"key": "a", "text": nil}, "text is required")
	ann.refused("memory_write", object{"key": "a", "text": "b", "Scope": "private"}, `"Scope" is unknown`)
	lacks(t, ann.refused("memory_write", object{"key": "a", "text": 31337}, `"text" is unknown or of the wrong type`), "31337")
}
