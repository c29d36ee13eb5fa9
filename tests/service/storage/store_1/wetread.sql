-- A dump of a store that wetread 0.2.0 wrote. Do not edit it.
BEGIN TRANSACTION;
CREATE TABLE deliveries (
    study INTEGER PRIMARY KEY REFERENCES studies ON DELETE CASCADE,
    version INTEGER NOT NULL,             -- the study's, when this document was queued
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    due REAL NOT NULL
);
INSERT INTO "deliveries" VALUES(1,3,'pending',0,NULL,1.79941452531853723524e+09);
CREATE TABLE images (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    file TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    header TEXT NOT NULL
);
INSERT INTO "images" VALUES(1,1,'da58d4a2a71658ee28a45a6b2a50e68c','unedited.dcm','de8c319ad6155802535cfba76ec430d6562c83156a860fd44a1f11636826e15a','{"study_uid": "1.1", "instance_uid": "1.1.1", "patient_name": "N\u00fa\u00f1ez^Jos\u00e9", "patient_id": "P1", "sex": "", "age": "", "accession": "", "date": "20240315", "description": "", "modality": "DX", "view": "PA"}');
INSERT INTO "images" VALUES(2,2,'96873c8569e4a3133939fdfb25b7e3d1','refused.dcm','5c707ceafe5753fcc0fa10430a59b0ce714604fdd7f51001fa398335623a07a7','{"study_uid": "1.2", "instance_uid": "1.2.1", "patient_name": "", "patient_id": "", "sex": "", "age": "", "accession": "", "date": "20240315", "description": "", "modality": "DX", "view": "PA"}');
INSERT INTO "images" VALUES(3,3,'b8fc0626feaeaba4c2e955d09bc1b68e','edited.dcm','e695ddb1c2c6ca978715553bb5d9055c16f5aad4baed2ae2ea20f739cc612ff2','{"study_uid": "1.3", "instance_uid": "1.3.1", "patient_name": "", "patient_id": "P3", "sex": "", "age": "", "accession": "", "date": "20240315", "description": "", "modality": "DX", "view": "PA"}');
INSERT INTO "images" VALUES(4,4,'dc6910b99ddbc3cb11eb005129ca1695','first.dcm','4c2b447544ae33c9ee9148c0ac88ef4d50d2a66f79985a7f68d988d2fc6852f5','{"study_uid": "1.4", "instance_uid": "1.4.1", "patient_name": "", "patient_id": "P4", "sex": "", "age": "", "accession": "", "date": "20240315", "description": "", "modality": "DX", "view": "PA"}');
INSERT INTO "images" VALUES(5,4,'120d8376f7ab321ee72e80517b65766c','second.dcm','1ba25b6974242774f4bfcd00cc1810aa8d5a2d40f1d36570c6202b4e092633d3','{"study_uid": "1.4", "instance_uid": "1.4.2", "patient_name": "", "patient_id": "P5", "sex": "", "age": "", "accession": "", "date": "20240315", "description": "", "modality": "DX", "view": "PA"}');
INSERT INTO "images" VALUES(7,5,'d4bed090d2129727a0782b8cd3fed471','corrected.dcm','014b2984c7760171f01b19f22fc8a111cee7ea892dab80e50f6fe67b49f2877d','{"study_uid": "1.5", "instance_uid": "1.5.1", "patient_name": "", "patient_id": "P9", "sex": "", "age": "", "accession": "", "date": "20240315", "description": "", "modality": "DX", "view": "PA"}');
INSERT INTO "images" VALUES(8,7,'61b04f3ef33a25f33c7f476886e54f82','early.dcm','b490a06be027818112d6815f9cb478078ed2d3907f2e94c95fff74617c57c963','{"study_uid": "1.6", "instance_uid": "1.6.1", "patient_name": "", "patient_id": "P7", "sex": "", "age": "", "accession": "", "date": "20240315", "description": "", "modality": "DX", "view": "PA"}');
INSERT INTO "images" VALUES(9,7,'02e6c710761850943aca0af617cec078','late.dcm','dbb71ac7e12592673ed08560c86e2455c56a1bd8ffb9378cdd9f33538500070f','{"study_uid": "1.6", "instance_uid": "1.6.2", "patient_name": "", "patient_id": "P7", "sex": "", "age": "", "accession": "", "date": "20240315", "description": "", "modality": "DX", "view": "PA"}');
INSERT INTO "images" VALUES(10,9,'ae4b8f8af143e0345a91664b9bfaf303','figure.png','58a1967928a242bc2e0f2c8ceba1d85dc76ed6d4e51b74e8a6d0e5c11264e650','{"study_uid": "", "instance_uid": "", "patient_name": "", "patient_id": "", "sex": "", "age": "", "accession": "", "date": "", "description": "", "modality": "", "view": ""}');
CREATE TABLE readings (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    time REAL NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "readings" VALUES(1,1,1.7994145253167836666e+09,'{"id": "1.1", "images": ["da58d4a2a71658ee28a45a6b2a50e68c"], "status": "ok", "reason": null, "findings": {"No Finding": {"probability": 0.01, "state": "absent"}, "Enlarged Cardiomediastinum": {"probability": 0.01, "state": "absent"}, "Cardiomegaly": {"probability": 0.01, "state": "absent"}, "Lung Opacity": {"probability": 0.01, "state": "absent"}, "Lung Lesion": {"probability": 0.01, "state": "absent"}, "Edema": {"probability": 0.9, "state": "present"}, "Consolidation": {"probability": 0.01, "state": "absent"}, "Pneumonia": {"probability": 0.01, "state": "absent"}, "Atelectasis": {"probability": 0.01, "state": "absent"}, "Pneumothorax": {"probability": 0.01, "state": "absent"}, "Pleural Effusion": {"probability": 0.01, "state": "absent"}, "Pleural Other": {"probability": 0.01, "state": "absent"}, "Fracture": {"probability": 0.01, "state": "absent"}, "Support Devices": {"probability": 0.01, "state": "absent"}}, "report": {"findings": "Draft.", "impression": "Impression."}, "priority": {"level": "urgent", "score": 0.8396}, "model": {"name": "made-up", "version": "1"}, "notice": "Research software, not a medical device. A radiologist must review every draft.", "heatmaps": [{"finding": "Edema", "image": "da58d4a2a71658ee28a45a6b2a50e68c", "box": [0.0, 0.0, 1.0, 1.0], "grid": [[0.0, 1.0], [0.5, 0.25]]}]}');
INSERT INTO "readings" VALUES(2,2,1.79941452532432460782e+09,'{"id": "1.2", "images": ["96873c8569e4a3133939fdfb25b7e3d1"], "status": "refused", "reason": "a cause", "findings": {}, "report": null, "priority": null, "model": {"name": "made-up", "version": "1"}, "notice": "Research software, not a medical device. A radiologist must review every draft.", "heatmaps": []}');
INSERT INTO "readings" VALUES(3,3,1.79941452532971954349e+09,'{"id": "1.3", "images": ["b8fc0626feaeaba4c2e955d09bc1b68e"], "status": "ok", "reason": null, "findings": {"No Finding": {"probability": 0.01, "state": "absent"}, "Enlarged Cardiomediastinum": {"probability": 0.01, "state": "absent"}, "Cardiomegaly": {"probability": 0.7, "state": "present"}, "Lung Opacity": {"probability": 0.01, "state": "absent"}, "Lung Lesion": {"probability": 0.01, "state": "absent"}, "Edema": {"probability": 0.01, "state": "absent"}, "Consolidation": {"probability": 0.01, "state": "absent"}, "Pneumonia": {"probability": 0.01, "state": "absent"}, "Atelectasis": {"probability": 0.01, "state": "absent"}, "Pneumothorax": {"probability": 0.01, "state": "absent"}, "Pleural Effusion": {"probability": 0.8, "state": "present"}, "Pleural Other": {"probability": 0.01, "state": "absent"}, "Fracture": {"probability": 0.01, "state": "absent"}, "Support Devices": {"probability": 0.01, "state": "absent"}}, "report": {"findings": "Draft.", "impression": "Impression."}, "priority": {"level": "urgent", "score": 0.7917}, "model": {"name": "made-up", "version": "1"}, "notice": "Research software, not a medical device. A radiologist must review every draft.", "heatmaps": [{"finding": "Pleural Effusion", "image": "b8fc0626feaeaba4c2e955d09bc1b68e", "box": [0.0, 0.0, 1.0, 1.0], "grid": [[0.0, 1.0], [0.5, 0.25]]}, {"finding": "Cardiomegaly", "image": "b8fc0626feaeaba4c2e955d09bc1b68e", "box": [0.0, 0.0, 1.0, 1.0], "grid": [[0.0, 1.0], [0.5, 0.25]]}]}');
INSERT INTO "readings" VALUES(4,4,1.79941452534169197075e+09,'{"id": "1.4", "images": ["dc6910b99ddbc3cb11eb005129ca1695", "120d8376f7ab321ee72e80517b65766c"], "status": "ok", "reason": null, "findings": {"No Finding": {"probability": 0.01, "state": "absent"}, "Enlarged Cardiomediastinum": {"probability": 0.01, "state": "absent"}, "Cardiomegaly": {"probability": 0.01, "state": "absent"}, "Lung Opacity": {"probability": 0.01, "state": "absent"}, "Lung Lesion": {"probability": 0.01, "state": "absent"}, "Edema": {"probability": 0.01, "state": "absent"}, "Consolidation": {"probability": 0.01, "state": "absent"}, "Pneumonia": {"probability": 0.01, "state": "absent"}, "Atelectasis": {"probability": 0.01, "state": "absent"}, "Pneumothorax": {"probability": 0.01, "state": "absent"}, "Pleural Effusion": {"probability": 0.01, "state": "absent"}, "Pleural Other": {"probability": 0.01, "state": "absent"}, "Fracture": {"probability": 0.01, "state": "absent"}, "Support Devices": {"probability": 0.01, "state": "absent"}}, "report": {"findings": "Draft.", "impression": "Impression."}, "priority": {"level": "routine", "score": 0.4316}, "model": {"name": "made-up", "version": "1"}, "notice": "Research software, not a medical device. A radiologist must review every draft.", "heatmaps": []}');
INSERT INTO "readings" VALUES(5,5,1.799414525349262476e+09,'{"id": "1.5", "images": ["c50544dee35938acba67365c59dcdd21"], "status": "ok", "reason": null, "findings": {"No Finding": {"probability": 0.01, "state": "absent"}, "Enlarged Cardiomediastinum": {"probability": 0.01, "state": "absent"}, "Cardiomegaly": {"probability": 0.01, "state": "absent"}, "Lung Opacity": {"probability": 0.01, "state": "absent"}, "Lung Lesion": {"probability": 0.01, "state": "absent"}, "Edema": {"probability": 0.01, "state": "absent"}, "Consolidation": {"probability": 0.01, "state": "absent"}, "Pneumonia": {"probability": 0.01, "state": "absent"}, "Atelectasis": {"probability": 0.01, "state": "absent"}, "Pneumothorax": {"probability": 0.01, "state": "absent"}, "Pleural Effusion": {"probability": 0.01, "state": "absent"}, "Pleural Other": {"probability": 0.01, "state": "absent"}, "Fracture": {"probability": 0.01, "state": "absent"}, "Support Devices": {"probability": 0.01, "state": "absent"}}, "report": {"findings": "Draft.", "impression": "Impression."}, "priority": {"level": "routine", "score": 0.4316}, "model": {"name": "made-up", "version": "1"}, "notice": "Research software, not a medical device. A radiologist must review every draft.", "heatmaps": []}');
INSERT INTO "readings" VALUES(6,5,1.79941452536375713351e+09,'{"id": "1.5", "images": ["d4bed090d2129727a0782b8cd3fed471"], "status": "ok", "reason": null, "findings": {"No Finding": {"probability": 0.01, "state": "absent"}, "Enlarged Cardiomediastinum": {"probability": 0.01, "state": "absent"}, "Cardiomegaly": {"probability": 0.01, "state": "absent"}, "Lung Opacity": {"probability": 0.01, "state": "absent"}, "Lung Lesion": {"probability": 0.01, "state": "absent"}, "Edema": {"probability": 0.01, "state": "absent"}, "Consolidation": {"probability": 0.01, "state": "absent"}, "Pneumonia": {"probability": 0.01, "state": "absent"}, "Atelectasis": {"probability": 0.01, "state": "absent"}, "Pneumothorax": {"probability": 0.01, "state": "absent"}, "Pleural Effusion": {"probability": 0.01, "state": "absent"}, "Pleural Other": {"probability": 0.01, "state": "absent"}, "Fracture": {"probability": 0.01, "state": "absent"}, "Support Devices": {"probability": 0.01, "state": "absent"}}, "report": {"findings": "Draft.", "impression": "Impression."}, "priority": {"level": "routine", "score": 0.4316}, "model": {"name": "made-up", "version": "1"}, "notice": "Research software, not a medical device. A radiologist must review every draft.", "heatmaps": []}');
INSERT INTO "readings" VALUES(7,7,1.79941452536939311022e+09,'{"id": "1.6", "images": ["61b04f3ef33a25f33c7f476886e54f82"], "status": "ok", "reason": null, "findings": {"No Finding": {"probability": 0.01, "state": "absent"}, "Enlarged Cardiomediastinum": {"probability": 0.01, "state": "absent"}, "Cardiomegaly": {"probability": 0.01, "state": "absent"}, "Lung Opacity": {"probability": 0.01, "state": "absent"}, "Lung Lesion": {"probability": 0.01, "state": "absent"}, "Edema": {"probability": 0.01, "state": "absent"}, "Consolidation": {"probability": 0.01, "state": "absent"}, "Pneumonia": {"probability": 0.01, "state": "absent"}, "Atelectasis": {"probability": 0.01, "state": "absent"}, "Pneumothorax": {"probability": 0.01, "state": "absent"}, "Pleural Effusion": {"probability": 0.01, "state": "absent"}, "Pleural Other": {"probability": 0.01, "state": "absent"}, "Fracture": {"probability": 0.01, "state": "absent"}, "Support Devices": {"probability": 0.01, "state": "absent"}}, "report": {"findings": "Draft.", "impression": "Impression."}, "priority": {"level": "routine", "score": 0.4316}, "model": {"name": "made-up", "version": "1"}, "notice": "Research software, not a medical device. A radiologist must review every draft.", "heatmaps": []}');
INSERT INTO "readings" VALUES(8,7,1.79941452537734341622e+09,'{"id": "1.6", "images": ["61b04f3ef33a25f33c7f476886e54f82", "02e6c710761850943aca0af617cec078"], "status": "ok", "reason": null, "findings": {"No Finding": {"probability": 0.01, "state": "absent"}, "Enlarged Cardiomediastinum": {"probability": 0.01, "state": "absent"}, "Cardiomegaly": {"probability": 0.01, "state": "absent"}, "Lung Opacity": {"probability": 0.01, "state": "absent"}, "Lung Lesion": {"probability": 0.01, "state": "absent"}, "Edema": {"probability": 0.01, "state": "absent"}, "Consolidation": {"probability": 0.01, "state": "absent"}, "Pneumonia": {"probability": 0.01, "state": "absent"}, "Atelectasis": {"probability": 0.01, "state": "absent"}, "Pneumothorax": {"probability": 0.01, "state": "absent"}, "Pleural Effusion": {"probability": 0.01, "state": "absent"}, "Pleural Other": {"probability": 0.01, "state": "absent"}, "Fracture": {"probability": 0.01, "state": "absent"}, "Support Devices": {"probability": 0.01, "state": "absent"}}, "report": {"findings": "Draft.", "impression": "Impression."}, "priority": {"level": "routine", "score": 0.4316}, "model": {"name": "made-up", "version": "1"}, "notice": "Research software, not a medical device. A radiologist must review every draft.", "heatmaps": []}');
CREATE TABLE reviews (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    reading INTEGER NOT NULL,
    time REAL NOT NULL,
    reviewer TEXT NOT NULL,
    text TEXT NOT NULL
);
INSERT INTO "reviews" VALUES(1,1,1,1.79941452531831908231e+09,'Ada','{"findings": "Draft.", "impression": "Impression."}');
INSERT INTO "reviews" VALUES(2,3,3,1.79941452533108735083e+09,'Ada','{"findings": "Cardiomegaly.", "impression": ""}');
INSERT INTO "reviews" VALUES(3,3,3,1.79941452533282208441e+09,'Bo','{"findings": "Small left pleural effusion. No pneumothorax.", "impression": "Effusion."}');
INSERT INTO "reviews" VALUES(4,4,4,1.79941452534314560887e+09,'Ada','{"findings": "Small left pleural effusion.", "impression": "Effusion."}');
INSERT INTO "reviews" VALUES(5,5,5,1.79941452535053658485e+09,'Ada','{"findings": "Small left pleural effusion.", "impression": "Effusion."}');
INSERT INTO "reviews" VALUES(6,7,7,1.79941452537076401708e+09,'Ada','{"findings": "Small left pleural effusion.", "impression": "Effusion."}');
CREATE TABLE studies (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    grouping TEXT NOT NULL,               -- the Study Instance UID, or else a digest of the files
    received REAL NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,   -- counts every change that a reviewer must have seen
    due REAL,                             -- when to read it; NULL once its reading is up to date
    claimed INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,  -- readings that began and never ended
    deliver INTEGER NOT NULL DEFAULT 0,
    -- The rest follows from the other tables: see standing.py.
    place INTEGER NOT NULL DEFAULT 0,
    score REAL NOT NULL DEFAULT 0,
    level TEXT,
    flagged INTEGER NOT NULL DEFAULT 0,
    findings INTEGER NOT NULL DEFAULT 0,  -- a bit for each present or uncertain observation
    search TEXT NOT NULL DEFAULT '',
    UNIQUE (kind, grouping)
);
INSERT INTO "studies" VALUES(1,'1.1','chest','1.1',1.79941452531423425669e+09,3,NULL,0,0,1,6,1.79941452531831908231e+09,'urgent',0,16,'1.1 nunez jose p1 edema ada');
INSERT INTO "studies" VALUES(2,'1.2','chest','1.2',1.79941452532258296019e+09,10002,NULL,0,0,0,1,0.0,NULL,1,0,'1.2');
INSERT INTO "studies" VALUES(3,'1.3','chest','1.3',1.79941452532792401318e+09,20004,NULL,0,0,0,6,1.79941452533282208441e+09,'urgent',0,514,'1.3 p3 cardiomegaly pleural effusion bo');
INSERT INTO "studies" VALUES(4,'1.4','chest','1.4',1.79941452533974456792e+09,30003,NULL,0,0,0,6,1.7994145253431460857e+09,'routine',0,0,'1.4 p4 ada');
INSERT INTO "studies" VALUES(5,'1.5','chest','1.5',1.79941452534742903708e+09,40005,NULL,0,0,0,1,0.4316,'routine',1,0,'1.5 p9 ada');
INSERT INTO "studies" VALUES(7,'1.6','chest','1.6',1.79941452536752033233e+09,60005,NULL,0,0,0,1,0.4316,'routine',1,0,'1.6 p7 ada');
INSERT INTO "studies" VALUES(9,'1ad89308cec19dcd','figure','58a1967928a242bc2e0f2c8ceba1d85dc76ed6d4e51b74e8a6d0e5c11264e650',1.79941452538588118554e+09,80001,1.79941452538582634919e+09,0,0,0,3,0.0,NULL,0,0,'1ad89308cec19dcd figure.png');
CREATE INDEX worklist ON studies (place, score DESC, key, kind, level, flagged, findings, received, search);
CREATE INDEX tallies ON studies (place, flagged);
CREATE INDEX unread ON studies (due) WHERE due IS NOT NULL;
CREATE INDEX begun ON studies (attempts) WHERE claimed;
CREATE INDEX images_of_study ON images (study);
CREATE INDEX readings_of_study ON readings (study);
CREATE INDEX reviews_of_study ON reviews (study);
CREATE INDEX undelivered ON deliveries (state, due);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('studies',9);
INSERT INTO "sqlite_sequence" VALUES('images',10);
INSERT INTO "sqlite_sequence" VALUES('readings',8);
INSERT INTO "sqlite_sequence" VALUES('reviews',6);
COMMIT;
PRAGMA user_version = 1;
