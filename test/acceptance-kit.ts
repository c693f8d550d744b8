// What the tests of protect, review and judge share.
import { bash } from "./harness.ts";

export const isReview = ({ messages }) => messages[0].text.includes("Review the work that");
export const isJudging = ({ messages }) => messages[0].text.includes("Pick the winner");

export const reviewsIn = (world) =>
  world.childRequests.filter((request) => isReview(request) && request.messages.length === 1);

/** What children were told when their work came back. */
export const objectionsIn = (world) =>
  world.childRequests
    .filter(({ messages, last }) => messages.length > 1 && last.role === "user")
    .map(({ last }) => last.text);

/** A worker's task is commands, parted by ` THEN `. It runs the next each time that it is spoken to. */
export function worksInSteps({ messages, last }) {
  if (last.role === "tool") return "My reasoning says that it is done.";
  const turn = messages.filter(({ role }) => role === "user").length - 1;
  return bash(messages[0].text.split("\n").at(-1).split(" THEN ")[turn] ?? "true");
}

/** `referee` plays every reviewer and judge. */
export function playRoles(world, referee) {
  world.child = (request) =>
    isReview(request) || isJudging(request) ? referee(request) : worksInSteps(request);
}
