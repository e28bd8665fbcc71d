"""The names and types that PrimeHub's clients rely on.

A type's fields are written in runs: the names, then `:Type` for all of them. Names that no type
follows are Strings. `field(argument)` is an argument.
"""

_SIZES = "cpuLimit memoryLimit cpuRequest memoryRequest :Float gpuLimit :Int nodeSelector :JSON"
_IMAGE = "type url urlForGpu groupName useImagePullSecret :String"
_DATASET = """type url nfsServer nfsPath hostPath mountRoot volumeName uploadServerLink :String
  volumeSize :Float homeSymlink launchGroupOnly enableUploadServer :Boolean variables :JSON"""
_SECRET = "displayName secret registryHost username password :String"
_GROUP = """displayName admins :String
  quotaCpu quotaMemory projectQuotaCpu projectQuotaMemory :Float
  quotaGpu projectQuotaGpu userVolumeCapacity sharedVolumeCapacity maxDeploy
  jobDefaultActiveDeadlineSeconds :Int
  writable enabledSharedVolume homeSymlink launchGroupOnly enabledDeployment :Boolean"""
_USER = """email firstName lastName :String createdTimestamp :Float volumeCapacity :Int
  totp isAdmin enabled federated :Boolean"""
_JOB = "displayName command groupId image :String activeDeadlineSeconds :Int"
_LIMITS = "maxUser maxGroup maxNode maxModelDeploy :Int"
_NAMED_WHERE = "id :ID name_contains displayName_contains search :String"
_DESCRIBED = "displayName description :String global :Boolean"
_DEFINED = ("InstanceType", "Image", "Dataset")
_EDITED = (*_DEFINED, "Secret", "Group", "User")


def _inputs(*kinds):
    return " ".join(f"{kind}{verb}Input" for kind in kinds for verb in ("Create", "Update"))


# Each row gives the same fields to one or more types.
_ROWS = [
    (" ".join(_DEFINED), f"{_DESCRIBED} spec :JSON groups :[Group]"),
    (_inputs(*_DEFINED), _DESCRIBED),
    ("InstanceType Image Dataset Secret Group", "id :ID! name :String!"),
    ("User UserAnnouncement PhJob PhSchedule", "id :ID!"),
    ("DatasetMutationResponse PhJobCancelResponse PhScheduleDeleteResponse", "id :ID!"),
    (" ".join(f"{kind}CreateInput" for kind in (*_DEFINED, "Secret", "Group")), "name :String!"),
    (" ".join(f"{kind}UpdateInput" for kind in (*_DEFINED, "Group")), "name"),
    ("InstanceTypeCreateInput ImageCreateInput UserCreateInput", "groups :GroupCreateManyInput"),
    ("InstanceTypeUpdateInput ImageUpdateInput UserUpdateInput", "groups :GroupUpdateManyInput"),
    # Instance types
    (f"InstanceType {_inputs('InstanceType')}", f"{_SIZES} gpuResourceName"),
    ("InstanceType", "tolerations :[Toleration]!"),
    (_inputs("InstanceType"), "tolerations :TolerationArrayInput"),
    ("Toleration TolerationInput", "operator :String! key value effect"),
    ("TolerationArrayInput", "set :[TolerationInput]"),
    # Images
    (f"Image {_inputs('Image')}", _IMAGE),
    ("Image", "isReady :Boolean imageSpec :ImageSpec jobStatus :JobStatus logEndpoint"),
    ("ImageCreateInput", "imageSpec :ImageSpecUpdateInput"),
    ("ImageSpec ImageSpecUpdateInput", "cancel :Boolean baseImage pullSecret"),
    ("ImageSpec", "packages :ImageSpecPackages updateTime"),
    ("ImageSpecUpdateInput", "packages :ImageSpecPackagesInput"),
    ("ImageSpecPackages ImageSpecPackagesInput", "apt pip conda :[String]"),
    ("JobStatus", "image phase"),
    ("QueryImageMode", "SYSTEM_ONLY GROUP_ONLY ALL :enum"),
    ("GroupImageConnection", "pageInfo :PageInfo! edges :[ImageEdge]!"),
    # Datasets and secrets
    (f"Dataset {_inputs('Dataset')}", _DATASET),
    ("Dataset", "writable :Boolean secret :Secret"),
    ("Dataset DatasetCreateInput", "pvProvisioning"),
    ("DatasetCreateInput", "groups :DatasetGroupCreateManyInput secret :SecretCreateOneInput"),
    ("DatasetUpdateInput", "groups :DatasetGroupUpdateManyInput secret :SecretUpdateOneInput"),
    ("DatasetGroupCreateManyInput", "connect :[DatasetGroupWhereUniqueInput!]"),
    ("DatasetGroupUpdateManyInput", "connect :[DatasetGroupWhereUniqueInput!]"),
    ("DatasetGroupUpdateManyInput", "disconnect :[GroupWhereUniqueInput!]"),
    ("DatasetGroupWhereUniqueInput", "id :ID! writable :Boolean"),
    ("DatasetMutationResponse", "uploadServerSecret :DatasetUploadSecret"),
    ("DatasetUploadSecret", "username password"),
    ("SecretCreateOneInput SecretUpdateOneInput", "connect :SecretWhereUniqueInput create :JSON"),
    ("SecretUpdateOneInput", "disconnect delete :Boolean"),
    ("Secret", f"{_SECRET} type :SecretType!"),
    (_inputs("Secret"), f"{_SECRET} type :SecretType"),
    ("SecretType", "opaque kubernetes :enum"),
    # Groups
    (f"Group {_inputs('Group')}", _GROUP),
    ("Group", "users :[User] instanceTypes :[InstanceType] datasets :[Dataset]"),
    ("Group", "images groupImages :[Image] images(mode) :QueryImageMode deploymentsUsage :Int"),
    ("Group", "resourceStatus :ResourceStatus resourceDetails :ResourceDetails"),
    ("Group", "mlflow :MLflowSetting"),
    (_inputs("Group"), "datasets :DatasetPlaceHolder images :ImagePlaceHolder"),
    (_inputs("Group"), "instanceTypes :InstancePlaceHolder"),
    ("GroupCreateInput", "users :UserCreateManyInput"),
    ("GroupUpdateInput", "users :UserUpdateManyInput trackingEnvs artifactEnvs :JSON"),
    ("GroupUpdateInput MLflowSetting", "trackingUri uiUrl"),
    ("MLflowSetting", "trackingEnvs artifactEnvs :[EnvVar]"),
    ("EnvVar", "name value"),
    ("DatasetPlaceHolder ImagePlaceHolder InstancePlaceHolder ResetActionInput", "set :[String]"),
    ("ResourceStatus", "groupId cpuUsage memUsage gpuUsage"),
    ("ResourceDetails", "details :[JSON] groupId"),
    ("GroupResourcesToBeDeleted", "apps datasets sharedFiles jobs schedules deployments :Int"),
    ("GroupCreateManyInput", "connect :[GroupWhereUniqueInput!] create :[JSON!]"),
    ("GroupUpdateManyInput", "connect disconnect delete :[GroupWhereUniqueInput!] create :[JSON!]"),
    # Users
    (f"User {_inputs('User')}", _USER),
    ("User UserCreateInput", "username :String! sendEmail :Boolean expiresIn :Int"),
    ("User UserUpdateInput", "enableInviteUsers :Boolean predefinedEnvs"),
    ("User", "groups effectiveGroups :[Group] resetActions :[String] apiTokenCount :Int"),
    ("User", "announcements :[UserAnnouncement]"),
    ("UserCreateInput", "resetActions :ResetActionInput"),
    ("UserUpdateInput", "username"),
    ("UserAnnouncement", "content expiryDate"),
    ("UserActionResponse", "id"),
    ("UserMultiEmailResponse", "status :Boolean"),
    ("UserCreateManyInput", "connect :[UserWhereUniqueInput!] create :[JSON!]"),
    ("UserUpdateManyInput", "connect disconnect delete :[UserWhereUniqueInput!] create :[JSON!]"),
    # The system
    ("System", "org :Org smtp :Smtp timezone :Timezone license :License"),
    ("SystemUpdateInput", "org :OrgUpdateInput smtp :SmtpInput timezone :TimezoneInput"),
    ("System SystemUpdateInput", "defaultUserVolumeCapacity :Int"),
    ("Org", "logo :CannerImage name"),
    ("OrgUpdateInput", "logo :CannerImageInput name"),
    ("CannerImage CannerImageInput", "size :Int contentType name url"),
    ("Timezone", "name :String! offset :Float!"),
    ("TimezoneInput", "offset :Float name"),
    ("Smtp SmtpInput", "port :Int enableSSL enableStartTLS enableAuth :Boolean username password"),
    ("Smtp SmtpInput", "host from fromDisplayName replyTo replyToDisplayName envelopeFrom"),
    ("License", f"{_LIMITS} usage :Usage licensedTo licenseStatus startedAt expiredAt"),
    ("Usage", _LIMITS),
    ("NotebookNotifyEventInput", "notebookGpu :Boolean notebookDuration :Float"),
    ("NotebookNotifyEventInput", "notebookStartedAt notebookStatus"),
    ("PhJobNotifyEventInput", "id :ID type"),
    # Jobs
    ("PhJob PhSchedule", f"{_JOB} instanceType :InstanceType"),
    ("PhJob PhSchedule", "groupName userId userName message createTime"),
    ("PhJob", "cancel :Boolean monitoring :JSON artifact :PhJobArtifact"),
    ("PhJob", "phase reason schedule startTime finishTime logEndpoint"),
    ("PhJobArtifact", "items :[PhJobArtifactItem] prefix"),
    ("PhJobArtifactItem", "size :Int name lastModified"),
    ("PhSchedule", "invalid :Boolean recurrence :Recurrence updateTime nextRunTime"),
    ("PhScheduleRunResponse", "job :PhJob"),
    (f"PhJobCreateInput {_inputs('PhSchedule')}", f"{_JOB} instanceType"),
    (_inputs("PhSchedule"), "recurrence :RecurrenceInput"),
    ("Recurrence RecurrenceInput", "type cron"),
    # Lists
    ("PageInfo", "currentPage totalPage :Int hasNextPage hasPreviousPage :Boolean!"),
    ("PageInfo", "startCursor endCursor"),
    ("InstanceTypeWhereInput ImageWhereInput DatasetWhereInput GroupWhereInput", _NAMED_WHERE),
    ("ImageWhereInput", "_or :[ImageWhereInput] groupName_contains type_contains"),
    ("ImageWhereInput", "description_contains"),
    ("SecretWhereInput", "id :ID ifDockerConfigJson :Boolean search"),
    ("UserWhereInput", "id :ID username_contains email_contains search"),
    ("PhJobWhereInput PhScheduleWhereInput", "id :ID groupId_in :[String] mine :Boolean"),
    ("PhJobWhereInput PhScheduleWhereInput", "displayName_contains search"),
    ("InstanceTypeOrderByInput", "name displayName description cpuLimit memoryLimit gpuLimit"),
    ("ImageOrderByInput DatasetOrderByInput", "name displayName description type"),
    ("DatasetOrderByInput", "uploadServerLink"),
    ("SecretOrderByInput GroupOrderByInput", "name displayName"),
    ("GroupOrderByInput", "sharedVolumeCapacity quotaCpu quotaGpu projectQuotaCpu projectQuotaGpu"),
    ("UsersOrderBy", "field"),
    ("PhJobOrderByInput PhScheduleOrderByInput", "displayName createTime userName groupName"),
    ("PhJobOrderByInput", "schedule phase"),
    ("PhScheduleOrderByInput", "nextRunTime"),
    # Root fields that follow no pattern
    ("Query", "me :User system :System timezone :Timezone! license :License"),
    ("Query", "images(mode) imagesConnection(mode) :QueryImageMode"),
    ("Query", "groupResourcesToBeDeleted :GroupResourcesToBeDeleted"),
    ("Query", "groupResourcesToBeDeleted(where) :GroupWhereUniqueInput!"),
    ("Mutation", "regenerateUploadServerSecret :DatasetMutationResponse!"),
    ("Mutation", "regenerateUploadServerSecret(where) :DatasetWhereUniqueInput!"),
    ("Mutation", "rerunPhJob :PhJob! cancelPhJob :PhJobCancelResponse!"),
    ("Mutation", "rerunPhJob(where) cancelPhJob(where) :PhJobWhereUniqueInput!"),
    ("Mutation", "runPhSchedule :PhScheduleRunResponse!"),
    ("Mutation", "runPhSchedule(where) :PhScheduleWhereUniqueInput!"),
    ("Mutation", "updateSystem :System updateSystem(data) :SystemUpdateInput!"),
    ("Mutation", "resetPassword sendEmail revokeApiToken :UserActionResponse"),
    ("Mutation", "resetPassword(temporary) :Boolean resetPassword(id) resetPassword(password)"),
    ("Mutation", "sendMultiEmail :UserMultiEmailResponse sendEmail(id) revokeApiToken(userId)"),
    ("Mutation", "sendMultiEmail(in) sendMultiEmail(resetActions) :[String]"),
    ("Mutation", "sendEmail(resetActions) :[String]"),
    ("Mutation", "sendEmail(expiresIn) sendMultiEmail(expiresIn) :Int"),
    ("Mutation", "notifyNotebookEvent notifyPhJobEvent :Int"),
    ("Mutation", "notifyNotebookEvent(data) :NotebookNotifyEventInput!"),
    ("Mutation", "notifyPhJobEvent(data) :PhJobNotifyEventInput!"),
]
_UNUSUAL_RESULTS = {
    "createDataset": "DatasetMutationResponse!",
    "updateDataset": "DatasetMutationResponse!",
    "updatePhSchedule": "PhSchedule!",
    "deletePhSchedule": "PhScheduleDeleteResponse!",
}


def _listing(field, kind, result):
    order = "userOrderBy :UsersOrderBy" if kind == "User" else f"orderBy :{kind}OrderByInput"
    words = f"where :{kind}WhereInput {order} page first last :Int before after".split()
    arguments = (word if word.startswith(":") else f"{field}({word})" for word in words)
    return "Query", f"{field} :{result} {' '.join(arguments)}"


def _rows_of(kind):
    one, where = kind[0].lower() + kind[1:], f":{kind}WhereUniqueInput!"
    is_required = kind in ("Secret", "PhJob", "PhSchedule")
    yield f"{kind}WhereUniqueInput", "id :ID!"
    yield f"{kind}Edge", f"node :{kind}! cursor :String!"
    yield f"{kind}Connection", f"pageInfo :PageInfo! edges :[{kind}Edge]!"
    yield "Query", f"{one} :{kind}{'!' * is_required} {one}(where) {where}"
    yield _listing(f"{one}s", kind, f"[{kind}]!")
    yield _listing(f"{one}sConnection", kind, f"{kind}Connection!")
    for verb in ("create",) if kind == "PhJob" else ("create", "update", "delete"):
        field = verb + kind
        result = _UNUSUAL_RESULTS.get(field, kind + "!" * (verb == "create"))
        yield "Mutation", f"{field} :{result}"
        if verb != "delete":
            yield "Mutation", f"{field}(data) :{kind}{verb.title()}Input!"
        if verb != "create":
            yield "Mutation", f"{field}(where) {where}"


def expected_signatures():
    """From `Type.field` or `Type.field(argument)` to its type."""
    rows = [*_ROWS, _listing("groupImagesConnection", "Image", "GroupImageConnection!")]
    rows += [row for kind in (*_EDITED, "PhJob", "PhSchedule") for row in _rows_of(kind)]
    signatures = {}
    for owners, fields in rows:
        type_ = "String"
        for word in reversed(fields.split()):
            if word.startswith(":"):
                type_ = word[1:]
            else:
                signatures |= {f"{owner}.{word}": type_ for owner in owners.split()}
    return signatures
