package main

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
)

// field reads the number at an index among the words that follow a mark in a file.
// It is NaN if there is none, as on a system without /proc.
func field(path, mark string, index int) float64 {
	text, _ := os.ReadFile(path)
	_, rest, found := strings.Cut(string(text), mark)
	if words := strings.Fields(rest); found && index < len(words) {
		if n, err := strconv.ParseFloat(words[index], 64); err == nil {
			return n
		}
	}
	return math.NaN()
}

// cpuSeconds counts a process and its children that have ended.
func cpuSeconds(pid int) (seconds float64) {
	const ticksPerSecond, userTime, childrensSystemTime = 100, 11, 14
	for i := userTime; i <= childrensSystemTime; i++ {
		seconds += field(fmt.Sprintf("/proc/%d/stat", pid), ") ", i) / ticksPerSecond
	}
	return seconds
}

// cpuSeconds includes those of the database's processes.
func (s server) cpuSeconds() float64 {
	seconds := cpuSeconds(s.pid)
	if s.database == 0 {
		return seconds
	}
	const parent = 1
	processes, _ := os.ReadDir("/proc")
	for _, entry := range processes {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && (pid == s.database || field("/proc/"+entry.Name()+"/stat", ") ", parent) == float64(s.database)) {
			seconds += cpuSeconds(pid)
		}
	}
	return seconds
}

func peakMiB(pid int) float64 { return field(fmt.Sprintf("/proc/%d/status", pid), "VmHWM:", 0) / 1024 }
