package main

import (
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
)

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	for _, command := range new(app).rootCommand().Commands() {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("the example of %s is %q", command.Name(), command.Example)
		}
	}
}

func TestCompletionGivesUpOnASilentServer(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	var stdout strings.Builder
	a := &app{stdout: &stdout, stderr: io.Discard}
	url := "http://" + silent.Addr().String()
	status := a.run([]string{"__complete", "tail", "--url", url, "--patience", "10ms", ""})
	if status != 0 || stdout.String() != ":4\n" {
		t.Errorf("it ended with %d and %q", status, stdout.String())
	}
}

type closedWriter struct{}

func (closedWriter) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestHelpIntoAClosedPipeIsNoFailure(t *testing.T) {
	lines := []string{
		"help", "tail --help", "version", "--version", "completion bash", "completion zsh", "completion fish",
	}
	for _, line := range lines {
		var stderr strings.Builder
		a := &app{stdin: io.MultiReader(), stdout: closedWriter{}, stderr: &stderr}
		if status := a.run(strings.Fields(line)); status != 0 || stderr.Len() > 0 {
			t.Errorf("leat %s ended with %d and %q", line, status, stderr.String())
		}
	}
}
