//go:build cgo

package readers_test

import "testing"

func TestNoBoundsHideASealedNaN(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (n INTEGER, f FLOAT, d DOUBLE, s STRUCT(d DOUBLE), l DOUBLE[]);
		INSERT INTO s SELECT i, x, x, {d: x}, [x]
		FROM (SELECT i, if(i = 3000, 'NaN'::FLOAT, i % 3) AS x FROM range(5000) r(i))`)
	if err := db.Seal(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, value := range []string{"f", "d", "s.s.d", "l[1]"} {
		for _, test := range []string{" > 5", " = 'NaN'", " NOT BETWEEN 0 AND 2"} {
			expect(t, db, "SELECT n FROM s WHERE "+value+test, "n: 3000")
		}
	}
}
