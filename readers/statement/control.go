package statement

import "github.com/leatdb/leat/messages"

// Control is a statement that begins or ends a transaction.
type Control string

// The controls.
const (
	Begin    Control = "BEGIN"
	Commit   Control = "COMMIT"
	Rollback Control = "ROLLBACK"
)

func (Control) statement() {}

// ErrLeftOpen is the error of a script that ends inside a transaction.
var ErrLeftOpen = messages.ErrInvalid.Errorf("the script ends without COMMIT, so its open transaction is rolled back")

var controls = map[string]Control{
	"BEGIN": Begin, "START": Begin, "COMMIT": Commit, "END": Commit, "ROLLBACK": Rollback, "ABORT": Rollback,
}

// ControlOf returns what a text is, if that is a control, and else "".
func ControlOf(text string) Control {
	p := parser{lexer: lexer{text: text}}
	p.advance()
	if controls[p.keyword()] == "" {
		return ""
	}
	parsed, _ := Parse(text) // whoever runs it reports the error
	control, _ := parsed.(Control)
	return control
}

func (p *parser) control() Control {
	control := controls[p.keyword()]
	p.advance()
	if p.is("TRANSACTION", "WORK") {
		p.advance()
	}
	if control == Begin {
		p.take("ISOLATION", "LEVEL", "SERIALIZABLE")
		p.take("READ", "WRITE")
	}
	if p.is("TO", "ISOLATION", "READ", "AND") {
		p.unsupported(string(control) + " with " + p.keyword())
	}
	return control
}

// Check returns why a control cannot run, given whether a transaction is open and how many parameters came with it.
func (c Control) Check(open bool, params int) error {
	switch {
	case params > 0:
		return messages.ErrInvalid.Errorf("%s has no parameters", c)
	case c == Begin && open:
		return messages.ErrInvalid.Errorf("a transaction is open already: end it with COMMIT or ROLLBACK")
	case c != Begin && !open:
		return messages.ErrInvalid.Errorf("there is no transaction to %s: start one with BEGIN", c)
	}
	return nil
}

// ErrLiveWithin refuses a live query in a transaction.
var ErrLiveWithin = messages.ErrInvalid.Errorf("a transaction reads one moment, and so cannot follow a STREAM query")
