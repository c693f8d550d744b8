import { join } from "node:path";
import { shownName } from "../git/git.ts";
import { coveredBy } from "../git/repository.ts";
import type { FileChange, Tree } from "../git/shadow-repository.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { findChangeSet, saveChangeSet, summaryOf } from "../landing/change-store.ts";
import { type Note, note } from "../protocol/notes.ts";
import { listSome, messageOf } from "../text/format.ts";
import type { Collected, WorkspaceEvent } from "./collected.ts";
import type { WorkingTree } from "./working-tree.ts";
import type { Workspace } from "./workspace.ts";
import { Writer } from "./writers.ts";

/** What has changed since a run began, by who changed it. */
interface SortedChanges extends Record<"own" | "contested" | "foreign", FileChange[]> {
  unreadable: string[];
  /** The tree that it began with, and all changes but the foreign ones. */
  result: Tree;
}

/** A run in the user's own tree. Its changes are there at once, and are recorded so that they can be undone. */
export class InPlace implements Workspace {
  readonly access = { prefix: [] };
  private readonly writer: Writer;

  private readonly namingCalls = new Set<string>();
  private start: Snapshot = { tree: "", leftOut: [], unreadable: [] };
  private mark = new Map<string, number>();
  /** A call's event can arrive after the call has done its work. It cannot have begun before this. */
  private earliestCall = 0;

  private constructor(
    private readonly workingTree: WorkingTree,
    private readonly name: string,
  ) {
    this.writer = new Writer(workingTree.timeline, workingTree.repository.root);
  }

  static async open(workingTree: WorkingTree, name: string, signal: AbortSignal): Promise<InPlace> {
    const workspace = new InPlace(workingTree, name);
    const { timeline } = workingTree;
    timeline.watch(workspace.writer);
    try {
      workspace.start = await timeline.look(signal);
    } catch (error) {
      timeline.unwatch(workspace.writer);
      throw error;
    }
    workspace.mark = timeline.mark();
    return workspace;
  }

  beforeAttempt(): void {
    this.earliestCall = Date.now();
  }

  observe(event: WorkspaceEvent): void {
    if (event.type === "replied") this.earliestCall = Date.now();
    if (event.type === "call" && event.reach !== "none") {
      this.writer.begin(event.id, this.earliestCall);
      if (event.reach === "named") this.namingCalls.add(event.id);
    }
    if (event.type === "callEnd") {
      this.writer.end(event.id, this.namingCalls.delete(event.id) ? event.changedFiles : undefined);
    }
  }

  async writeEdits(file: string): Promise<void> {
    this.writer.endAll();
    const { result } = await this.changesSoFar();
    await this.workingTree.shadow.writePatch(this.start.tree, result, file);
  }

  async collect(named: string[]): Promise<Collected> {
    this.writer.endAll();
    try {
      return await this.record(named);
    } catch (error) {
      const text = `Its changes could not be recorded (${messageOf(error)}), so there is no diff or undo, and files changed through bash are not listed.`;
      return { notes: [note("unenforced", text)] };
    } finally {
      this.workingTree.timeline.unwatch(this.writer);
    }
  }

  private async changesSoFar(): Promise<SortedChanges> {
    const { timeline, shadow } = this.workingTree;
    const end = await timeline.look();

    // A file that only became ignored or unreadable, or stopped being so, was neither made nor deleted.
    const unreadable = [...new Set([...this.start.unreadable, ...end.unreadable])];
    const isLeftOut = coveredBy([...this.start.leftOut, ...end.leftOut, ...unreadable]);
    const all = (await shadow.compare(this.start.tree, end.tree)).filter(
      ({ name }) => !isLeftOut(name),
    );
    const {
      own = [],
      contested = [],
      foreign = [],
    } = Object.groupBy(all, ({ name }) => timeline.blame(name, this.writer, this.mark));

    const result = await shadow.withChanges(this.start.tree, [...own, ...contested]);
    return { own, contested, foreign, unreadable, result };
  }

  private async record(named: string[]): Promise<Collected> {
    const { shadow, repository } = this.workingTree;
    const { root } = repository;
    const { own, contested, foreign, unreadable, result } = await this.changesSoFar();
    const draft = {
      root,
      base: this.start.tree,
      result,
      contested: contested.map(({ name }) => name),
    };
    await saveChangeSet(shadow, draft, this.name, "applied");

    const set = findChangeSet(this.name);
    const files = [...own, ...contested].map(({ name }) => join(root, shownName(name)));
    return {
      files: [...new Set([...named, ...files])],
      changes: summaryOf(set ? [set] : []),
      notes: [...notesOn(contested, foreign), ...notesOnUnreadable(unreadable)],
    };
  }
}

function notesOnUnreadable(names: string[]): Note[] {
  if (names.length === 0) return [];
  const text = `Left out of its diff and undo, for lack of permission to read: ${listSome(names.map(shownName), 10)}.`;
  return [note("setup", text)];
}

function notesOn(contested: FileChange[], foreign: FileChange[]): Note[] {
  const names = (changes: FileChange[]): string =>
    listSome(
      changes.map(({ name }) => shownName(name)),
      10,
    );
  const shared = `Another writer was at work too, so the changes to ${names(contested)} cannot be put down to this run alone, and undo will refuse.`;
  const others = `Changed meanwhile, but not put down to this run: ${names(foreign)}.`;
  return [
    ...(contested.length > 0 ? [note("loss", shared)] : []),
    ...(foreign.length > 0 ? [note("setup", others)] : []),
  ];
}
