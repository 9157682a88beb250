// Unsaved texts, which last as long as the tab.
import { tabStorage } from './storage.js';

// A draft is {name, text, time}. One of a stored rule also has that rule's id, and the version and etag that it began from.
// unanswered has the texts that were sent to be saved and got no answer.
export const drafts = () => tabStorage.get('drafts') ?? [];

export const dropDraft = name => tabStorage.set('drafts', drafts().filter(draft => draft.name !== name));
export const keepDraft = draft => tabStorage.set('drafts', [{ ...draft, time: Date.now() }, ...drafts().filter(({ name }) => name !== draft.name)]);
export const draftName = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
export const draftsOf = id => drafts().filter(draft => draft.id === id);
