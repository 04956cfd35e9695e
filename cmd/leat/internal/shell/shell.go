// Package shell reads SQL statements from a person, with line editing, history and completion.
// It only reads them: its caller runs them. Start with [Shell.Read].
package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/peterh/liner"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// Greeting says what a newcomer needs first.
const Greeting = "End each statement with ';'. " +
	"Tab completes names, Ctrl-C stops a statement, and Ctrl-D leaves. Type help for more."

const help = `SHOW TABLES;                    lists the streams, tables and views
DESCRIBE logs;                  lists the columns of one, or of a query
SHOW CREATE logs;               gives the statements that make one, and SUMMARIZE logs figures about its rows
CREATE STREAM logs (id TEXT, body TEXT) KEY (id);
INSERT INTO logs VALUES ('s7', 'hello');
SELECT * FROM logs LIMIT 10;
STREAM SELECT id, count(*) FROM logs GROUP BY id;     follows a result until Ctrl-C
BEGIN; … COMMIT;                stores the writes between them at one moment, and ROLLBACK drops them
Up and Down recall statements, and Ctrl-R searches them. Ctrl-C drops an unfinished one. exit or Ctrl-D leaves.
`

// Shell is one interactive session.
type Shell struct {
	notes   io.Writer
	editor  *liner.State // nil if there is only a plain prompt
	lines   *bufio.Reader
	history history
	prompt  string      // for a statement's first line
	text    string      // the lines of the unfinished statement
	reading chan answer // set while a line is being read
}

type answer struct {
	line string
	err  error
}

// NewEditor returns a shell on the terminal that is standard input and output.
// It calls relations at each Tab. Close it.
func NewEditor(notes io.Writer, relations func() []messages.Relation) *Shell {
	s := &Shell{notes: notes, editor: liner.NewLiner(), history: userHistory()}
	s.editor.SetCtrlCAborts(true)
	s.editor.SetMultiLineMode(true)
	s.editor.SetTabCompletionStyle(liner.TabPrints)
	s.editor.SetWordCompleter(func(line string, at int) (string, []string, string) {
		before, after := string([]rune(line)[:at]), string([]rune(line)[at:])
		word, choices := complete(s.text+before, after, relations())
		if head, ok := strings.CutSuffix(before, word); ok {
			return head, choices, after
		}
		return before, nil, after // a quoted name began on an earlier line
	})
	for _, entry := range s.history.load() {
		s.editor.AppendHistory(entry)
	}
	return s
}

// NewPlain returns a shell that prompts among its notes, for when standard output must hold results only.
func NewPlain(notes io.Writer, lines io.Reader) *Shell {
	return &Shell{notes: notes, lines: bufio.NewReader(lines)}
}

// Close gives the terminal back as it was.
func (s *Shell) Close() {
	if s.editor != nil {
		_ = s.editor.Close() // it never fails
	}
}

// Read returns the next text that ends in a finished statement, or [io.EOF] when the person leaves.
// The prompt shows whether a transaction is open.
func (s *Shell) Read(ctx context.Context, inTransaction bool) (string, error) {
	s.prompt = "leat> "
	if inTransaction {
		s.prompt = "leat (transaction)> "
	}
	for {
		line, err := s.readLine(ctx)
		switch word := strings.ToLower(strings.Trim(line, " ;")); {
		case errors.Is(err, liner.ErrPromptAborted):
			s.text = ""
		case errors.Is(err, io.EOF) && s.text != "":
			fmt.Fprint(s.notes, "\nThe last statement was not run, as no ';' ended it.")
			fallthrough
		case err != nil:
			fmt.Fprintln(s.notes)
			return "", err
		case s.text == "" && slices.Contains([]string{"exit", "quit", `\q`, ".exit", ".quit"}, word):
			return "", io.EOF
		case s.text == "" && (word == "help" || strings.IndexAny(word, `\.?`) == 0):
			fmt.Fprint(s.notes, help)
		default:
			if text, finished := s.add(line); finished {
				return text, nil
			}
		}
	}
}

func (s *Shell) add(line string) (text string, finished bool) {
	text = s.text + line + "\n"
	s.text = ""
	if statement.Complete(text) {
		if entry := statement.OneLine(text); s.editor != nil && recallable(entry) && !statement.MayErase(text) {
			s.editor.AppendHistory(entry)
			s.history.add(entry)
		}
		return text, true
	}
	if statements, err := statement.Split(text); err != nil || len(statements) > 0 { // else it is blank, or a comment
		s.text = text
	}
	return "", false
}

// readLine returns early if ctx ends or Ctrl-C is pressed. The editor reads Ctrl-C as a key,
// and a plain prompt gets it as a signal.
func (s *Shell) readLine(ctx context.Context) (string, error) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	prompt := s.prompt
	if s.text != "" {
		prompt = "  ... "
	}
	if s.editor == nil {
		fmt.Fprint(s.notes, prompt)
	}
	if s.reading == nil {
		s.reading = make(chan answer, 1)
		go func(to chan<- answer) { to <- s.ask(prompt) }(s.reading)
	}
	for {
		select {
		case got := <-s.reading:
			s.reading = nil
			return got.line, got.err
		case <-ctx.Done():
			return "", ctx.Err()
		case <-interrupts:
			if s.editor == nil {
				fmt.Fprintln(s.notes)
				return "", liner.ErrPromptAborted
			}
		}
	}
}

func (s *Shell) ask(prompt string) (a answer) {
	if s.editor != nil {
		a.line, a.err = s.editor.Prompt(prompt)
		return a
	}
	a.line, a.err = s.lines.ReadString('\n')
	return answer{strings.TrimRight(a.line, "\r\n"), a.err}
}
