export { fileAttachment, openAttachment, type SpooledAttachment, spoolAttachment } from './file-attachment.js';
export { loadSkills, type Skill } from './skills.js';
