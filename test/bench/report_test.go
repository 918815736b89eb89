package main

import (
	"strings"
	"testing"
)

func TestReportJudgesMediansAgainstTheBetterJavaInEachFigure(t *testing.T) {
	got := report(counter.aiming(figures{5, 8, 8, 10}), []result{
		{lockstep, []figures{{900_000, 799_999, 50, 700}, {500_000, 1, 10, 100}, {1, 999_999, 90, 500}}},
		{javaStock, []figures{{50_000, 100_000, 500, 4000}}},
		{javaTuned, []figures{{90_000, 50_000, 900, 3000}, {110_000, 70_000, 1100, 3500}}},
	})
	const want = `
### 3,000,000 records into an endpoint that only counts

| Figure | Lockstep | Java, stock | Java, tuned | Against the better Java | Target |
| --- | ---: | ---: | ---: | ---: | ---: |
| Records per second | 500,000 | 50,000 | 100,000 | 5× | 5×: met |
| Records per worker CPU-second | 799,999 | 100,000 | 60,000 | 7.99× | 8×: **missed** |
| Peak RSS, MB | 50 | 500 | 1,000 | 1/10 | 1/8: met |
| Time to ready, ms | 500 | 4,000 | 3,250 | 1/6.5 | 1/10: **missed** |
`
	if got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
}

func TestReportHoldsEachPipelineToItsOwnTargets(t *testing.T) {
	got := report(bigQuery.aiming(figures{recordsPerCPUSecond: 3, peakMB: 8}), []result{{lockstep, []figures{{300, 300, 101, 1}}}, {javaStock, []figures{{100, 100, 800, 2}}}})
	const want = `
| Records per second | 300 | 100 | 3× | none |
| Records per worker CPU-second | 300 | 100 | 3× | 3×: met |
| Peak RSS, MB | 101 | 800 | 1/7.92 | 1/8: **missed** |
| Time to ready, ms | 1 | 2 | 1/2 | none |
`
	if !strings.HasSuffix(got, want) {
		t.Errorf("got:%s\nwant it to end in:%s", got, want)
	}
}

func TestReportClaimsNothingWithoutJava(t *testing.T) {
	got := report(counter, []result{{lockstep, []figures{{4, 3, 2, 1}}}})
	const want = `
### 3,000,000 records into an endpoint that only counts

| Figure | Lockstep |
| --- | ---: |
| Records per second | 4 |
| Records per worker CPU-second | 3 |
| Peak RSS, MB | 2 |
| Time to ready, ms | 1 |
`
	if got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
}

func TestAvroIsJudgedAgainstLockstepsOwnJSON(t *testing.T) {
	json := []result{{javaStock, []figures{{1, 1, 1, 1}}}, {lockstep, []figures{{1, 1000, 1, 1}}}}
	if got := avroAgainstJSON([]result{{lockstep, []figures{{1, 999, 1, 1}}}}, json); !strings.Contains(got, "0.99× that of JSON. Target 1×: **missed**") {
		t.Errorf("got %s", got)
	}
	if got := avroAgainstJSON(nil, json); got != "" {
		t.Errorf("without a run of Avro, got %s", got)
	}
}

func TestCrowdReportJudgesGrowthAndTheListing(t *testing.T) {
	got := crowdReport(1000, []crowdResult{
		{lockstep, []crowdFigures{{100, 50, 1, 1}}, []crowdFigures{{1100, 400, 3000, 1}}},
		{javaStock, []crowdFigures{{5000, 500, 1, 1}}, []crowdFigures{{20000, 1500, 9000, 1}}},
		{javaTuned, []crowdFigures{{5000, 500, 1, 1}}, []crowdFigures{{20000, 1500, 2000, 1}}},
	})
	for _, want := range []string{
		"| Start-up, growth | 11.0× | 4.0× | 4.0× | at most 10.0×: **missed** |",
		"| Peak RSS, growth | 8.0× | 3.0× | 3.0× | at most 10.0×: met |",
		"| 3,000 | 9,000 | 2,000 | at most 2,000: **missed** |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:%s", want, got)
		}
	}
}

func TestASoakIsJudgedByItsHalves(t *testing.T) {
	for want, last := range map[string]soakPeaks{"met.": {110, 50, 9}, "missed**.": {120, 50, 9}, "**missed**.": {100, 60, 9}} {
		if got := soakReport(1, 1, []soakPeaks{{90, 50, 1}, {100, 40, 1}, {100, 50, 1}, last}); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("a soak that ends with %v got:%s", last, got)
		}
	}
}
