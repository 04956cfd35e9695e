package files

import "testing"

const numberedText = "n BIGINT; s TEXT"

func TestQuotesBetweenTabsAreKeptUnlessTheyEncloseAField(t *testing.T) {
	for content, text := range map[string]string{
		"n\ts\n1\t\"Red\" Jo\n":      `"\"Red\" Jo"`,
		"n|s\n1|\"Red\" Jo\n":        `"\"Red\" Jo"`,
		"n\ts\n1\t\"a \"\"b\"\"\"\n": `"a \"b\""`,
		"n\ts\n1\t\"two\nlines\"\n":  `"two\nlines"`,
	} {
		csvOf(content).givesBothWays(t, numberedText, `{"n":1,"s":`+text+"}")
	}
}

func TestQuotesWithTwoReadingsNameTheirFlag(t *testing.T) {
	in := csvOf("n\ts\n1\t\"a\n2\tb\"\n")
	in.isRefusedBothWays(t, numberedText, "line 2", "--quote none")
	in.with(Options{NoQuote: true}).givesBothWays(t, numberedText, `{"n":1,"s":"\"a"} {"n":2,"s":"b\""}`)
	in.with(Options{Quote: '"'}).givesBothWays(t, numberedText, `{"n":1,"s":"a\n2\tb"}`)
	for _, rows := range []string{"1\t\"a\" b\n2\t\"c\"\n", "1\t\"c\"\n2\t\"a\" b\n", "1\tc\n2\t\"open\n"} {
		csvOf("n\ts\n"+rows).isRefusedBothWays(t, numberedText, "line 3", "--quote none")
	}
}

func TestAnotherQuoteAndAnEscapeCanBeGiven(t *testing.T) {
	csvOf("n,s\n1,'a,''b'' \"c\"'\n").with(Options{Quote: '\''}).
		givesBothWays(t, numberedText, `{"n":1,"s":"a,'b' \"c\""}`)
	csvOf("n,s\n"+`1,"a \"b\""`).isRefusedBothWays(t, numberedText, "line 2", "--escape")
	for written, text := range map[string]string{
		`"a \"b\""`: `"a \"b\""`,
		`"a\\"`:     `"a\\"`,
		`"a""b"`:    `"a\"b"`,
		`a\,b\\`:    `"a,b\\"`,
		"a\\\nb":    `"a\nb"`,
		`C:\tmp`:    `"C:\\tmp"`,
		`\N`:        "null",
	} {
		csvOf("n,s\n1,"+written+"\n2,x").with(Options{Escape: '\\', Null: []string{`\N`}}).
			givesBothWays(t, numberedText, `{"n":1,"s":`+text+`} {"n":2,"s":"x"}`)
	}
}

func TestAMarkerForNULLInQuotesIsTextWhereItCanBe(t *testing.T) {
	options := Options{Null: []string{"NA"}}
	csvOf("n,s\n1,\"NA\"\n2,NA\n").with(options).givesBothWays(t, numberedText, `{"n":1,"s":"NA"} {"n":2,"s":null}`)
	csvOf("n,s\n\"1\",\"x\"\n\"NA\",\"NA\"\n").with(options).
		givesBothWays(t, numberedText, `{"n":1,"s":"x"} {"n":null,"s":"NA"}`)
}
