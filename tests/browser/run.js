// Usage: node run.js BROWSER PAGE SCENARIO FACTS. The tests in tests/cli write the page, and give the facts as JSON.

import { basics } from "./basics.js";
import { following } from "./following.js";
import { jobs } from "./jobs.js";
import { laws } from "./laws.js";
import { pictures } from "./pictures.js";
import { Visit } from "./visit.js";

const [browser, page, scenario, facts] = process.argv.slice(2);
const scenarios = { ...basics, ...following, ...jobs, ...laws, ...pictures };
await Visit.of(browser, page, (visit) => scenarios[scenario](visit, JSON.parse(facts)));
