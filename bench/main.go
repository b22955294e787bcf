// Bench measures Lockstep against Helm, kubectl and a bare HTTP client on one
// sandbox cluster, and prints the results and the project's targets as
// Markdown. Run it from the checkout, with helm and kubectl on the PATH:
//
//	go run ./bench
//	go run ./bench -only lockstep,helm -runs 5
//	go run ./bench -only lockstep -scale
//	go run ./bench -only lockstep,helm -chart ../charts/kube-prometheus-stack
//
// With -fleet it measures one release to three sandbox clusters, and then to
// many simulated endpoints, which -serve keeps up for a profile taken by hand:
//
//	go run ./bench -fleet
//	go run ./bench -fleet -part real -objects 200 -runs 3
//	go run ./bench -fleet -part simulated -endpoints 100,300
//	go run ./bench -serve DIR -endpoints 1000
//
// A missed target is a result, not a failure: the exit status is 1 only when a
// measurement could not be taken, or a contender left the wrong objects.
//
// Of Lockstep it may import only the sandbox, so that the product is measured
// as a user runs it, and is checked by code that it does not share.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

const scaleFactor = 10

type options struct {
	objects    int
	runs       int
	scale      bool
	lockstep   string
	chart      string
	contenders []contender
	fleet      fleetOptions
}

func main() {
	log.SetFlags(0)
	o, err := parseOptions(os.Args[1:])
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, o)
		stop()
	}
	if err != nil {
		log.Fatalf("bench: %v", err)
	}
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&o.objects, "objects", targetObjects, "objects in the release, a multiple of 20; with -fleet, "+fmt.Sprint(fleetObjects)+" in each real cluster")
	flags.IntVar(&o.runs, "runs", 3, "repetitions of each measurement; with -fleet, 1")
	flags.BoolVar(&o.scale, "scale", false, "also measure lockstep apply on ten times the objects")
	flags.StringVar(&o.lockstep, "lockstep", "", "`path` of the binary to measure (default: build this checkout)")
	flags.StringVar(&o.chart, "chart", "", "also measure lockstep and helm on the chart in `folder`, upgraded by the values in folder.upgrade.yaml")
	only := flags.String("only", "", "comma-separated `names` among "+contenderNames()+" (default: all)")
	o.fleet.declare(flags)
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if o.contenders, err = selectContenders(*only); err != nil {
		return o, err
	}
	if err := o.completeFleet(flags); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: see -help", flags.Arg(0))
	case o.objects <= 0 || o.objects%20 != 0:
		return o, fmt.Errorf("-objects %d has no whole quarter and tenth: give a positive multiple of 20", o.objects)
	case o.runs < 1:
		return o, errors.New("-runs must be at least 1")
	case o.scale && len(o.scaled()) == 0:
		return o, errors.New("-scale compares lockstep with itself: add lockstep to -only")
	}
	return o, nil
}

// scaled returns the selected contenders that -scale applies to.
func (o options) scaled() []contender {
	return slices.DeleteFunc(slices.Clone(o.contenders), func(c contender) bool { return c.name != lockstepApply })
}

func run(ctx context.Context, o options) (err error) {
	if o.fleet.serve != "" {
		return serve(ctx, o.fleet)
	}
	r := &rig{}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := r.prepare(ctx, o); err != nil {
		return err
	}
	if o.fleet.enabled {
		return r.runFleet(ctx, o)
	}
	if err := r.startClusters(ctx, "sandbox"); err != nil {
		return err
	}
	rep := report{options: o}
	if rep.setting, err = r.describe(ctx); err != nil {
		return err
	}
	if err := r.warm(ctx, o.contenders); err != nil {
		return err
	}

	measure := func(objects int, who []contender) (results, error) {
		w, err := generate(r.dir, objects)
		if err != nil {
			return nil, err
		}
		return r.measure(ctx, w, who, o.runs)
	}
	if rep.base, err = measure(o.objects, o.contenders); err != nil {
		return err
	}
	// A later failure must not discard what is already measured.
	if o.chart != "" {
		var w workload
		if w, err = chartSteps(o.chart); err == nil {
			rep.real, err = r.measure(ctx, w, o.charted(), o.runs)
		}
	}
	if o.scale && err == nil {
		rep.large, err = measure(scaleFactor*o.objects, o.scaled())
	}
	_, printErr := fmt.Print(rep.markdown())
	return errors.Join(err, printErr)
}
