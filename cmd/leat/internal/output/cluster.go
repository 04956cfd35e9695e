package output

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

// Nodes prints a row for each of some nodes of a cluster.
func Nodes(w io.Writer, format Format, nodes ...messages.Node) error {
	if format == JSONLines {
		for _, node := range nodes {
			if err := writeJSON(w, node); err != nil {
				return err
			}
		}
		return nil
	}
	const text, number, flag = messages.KindText, messages.KindBigInt, messages.KindBoolean
	headings := []heading{
		{"id", text}, {"address", text}, {"role", text}, {"reachable", flag}, {"lag_entries", number},
		{"lag_seconds", messages.KindDouble}, {"version", number}, {"erasing", flag}, {"differs", flag},
	}
	var rows [][]value
	for _, n := range nodes {
		rows = append(rows, texts(n.ID, n.Address, string(n.Role), strconv.FormatBool(n.Reachable),
			fmt.Sprint(n.LagEntries), fmt.Sprintf("%.1f", n.Lag.Seconds()), fmt.Sprint(n.Version),
			strconv.FormatBool(n.Erasing), strconv.FormatBool(n.Differs)))
	}
	return printGrid(w, format, headings, rows...)
}

// clusterSummary returns the line of a status that says where its node stands.
func clusterSummary(c *messages.ClusterStatus) string {
	reachable := 0
	for _, n := range c.Nodes {
		if n.Reachable {
			reachable++
		}
	}
	leader := "no leader"
	if n := c.Find(c.Leader); n != nil {
		leader = "led by " + n.Address
	}
	return fmt.Sprintf("cluster  %s in term %d, %d of %d nodes reachable, log version %d",
		leader, c.Term, reachable, len(c.Nodes), c.Version)
}

// Erased prints how many rows an erasure took, and the nodes that have yet to do it.
func Erased(w io.Writer, receipt messages.Receipt) error {
	return writeJSON(w, struct {
		Erased  uint64             `json:"erased"`
		Pending messages.Addresses `json:"pending_nodes,omitempty"`
	}{receipt.Erased, receipt.PendingNodes})
}

// Recovered prints where a new cluster's node is, the time of its last commit, and the nodes that it has fenced off.
func Recovered(w io.Writer, format Format, address string, last time.Time, fenced []string) error {
	moment := last.UTC().Format(jsonlines.TimeLayout)
	if format == JSONLines {
		return writeJSON(w, struct {
			Address string   `json:"address"`
			Moment  string   `json:"moment"`
			Fenced  []string `json:"fenced"`
		}{address, moment, append([]string{}, fenced...)})
	}
	headings := []heading{{"address", messages.KindText}, {"moment", messages.KindText}, {"fenced", messages.KindText}}
	return printGrid(w, format, headings, texts(address, moment, strings.Join(fenced, ", ")))
}
