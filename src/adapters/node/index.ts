export { fileAttachment, openAttachment, type SpooledAttachment, spoolAttachment } from './file-attachment.js';
export { nodeListener } from './listener.js';
export { loadSkills, type Skill, type SkillOptions } from './skills.js';
