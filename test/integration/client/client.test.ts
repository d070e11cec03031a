// The suites share one workerd, which harness.ts starts.
import "./state.ts";
import "./connection.ts";
import "./named-queries.ts";
import "./closures.ts";
import "./scan.ts";
import "./outcomes.ts";
import "./dedupe.ts";
import "./optimistic.ts";
import "./offline.ts";
import "./users.ts";
import "./long-queue.ts";
