"""A stand-in for IBM's servers, under the real client.

Only the HTTP layer is replaced. The service, backend, batch, sampler and job objects are the
client's own, so requests and results go through its encoding, and failures through its wrapping.
Jobs are files, so they outlive a process.
"""

import json
import os
import signal
from collections import defaultdict

from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor import version_2_0 as schema
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.converters.converters_2_0 import quantum_program_from_2_0

TOKEN = "not-a-real-token"


class Server:
    """Answers the client's requests.

    ``faults[request]`` lists what happens to that request's next calls: ``None`` (nothing), an HTTP
    status, ``"kill"`` (the process dies), an exception, a function to call, or for
    ``program_run`` also ``"lost"`` (the
    job is taken but the reply is lost), ``"kill after"``, ``"FAILED"`` or ``"CANCELLED"``.
    """

    _instance = "instance"

    def __init__(self, folder):
        self.folder, self.token, self.device = folder, TOKEN, FakeManilaV2()
        self.faults, self.log = defaultdict(list), []
        folder.mkdir(exist_ok=True)

    def backend(self, name="ibm_stand_in"):
        configuration = type(self.device)().configuration()
        configuration.backend_name = name
        service = Account(self)
        service.device = IBMBackend(configuration, service, self, self._instance)
        service.device._properties = self.device.properties()
        return service.device

    def jobs(self):
        return [json.loads(file.read_text()) for file in sorted(self.folder.glob("*.json"))]

    def _request(self, name):
        self.log.append(name)
        fault = self.faults[name].pop(0) if self.faults[name] else None
        if isinstance(fault, int):
            raise RequestsApiError(f"{fault} Error", fault)
        if isinstance(fault, BaseException):
            raise fault
        if callable(fault):
            return fault()
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        return fault

    def create_session(self, backend, instance, max_time, mode):
        self._request(f"open {mode}")
        return {"id": "batch"}

    def close_session(self, session_id):
        self._request("close")

    def cloud_usage(self):
        return {}

    def backend_status(self, name):
        status = {"operational": True, "pending_jobs": 0, "status_msg": "active"}
        return {"backend_name": name, "backend_version": "1", **status}

    def program_run(self, *, params, job_tags, session_id, backend_name, **_):
        fault, number = self._request("program_run"), len(self.jobs())
        program, _ = quantum_program_from_2_0(schema.ParamsModel.model_validate(params))
        for item in program.items:
            if hasattr(item, "samplex"):
                item.samplex.finalize()
        outcome = run_quantum_program(self.device, program, SimulatorOptions(seed_simulator=number))
        items = [
            schema.QuantumProgramResultItemModel(
                results={key: CompressedTensorModel.from_numpy(item[key]) for key in item},
                metadata={},
            )
            for item in outcome
        ]
        result = schema.QuantumProgramResultModel(
            data=items,
            metadata={"chunk_timing": []},
            passthrough_data=params["quantum_program"]["passthrough_data"],
            semantic_role=params["quantum_program"]["semantic_role"],
        )
        job = {
            "id": f"job{number:03}",
            "program": {"id": "executor"},
            "backend": backend_name,
            "tags": job_tags,
            "session_id": session_id,
            "state": {"status": fault if fault in ("FAILED", "CANCELLED") else "COMPLETED"},
            "executions": program.shots * sum(item.size() for item in program.items),
            "result": result.model_dump_json(),
        }
        if fault == "FAILED":
            job["state"]["reason"] = "Temporary hardware fault"
        (self.folder / f"{job['id']}.json").write_text(json.dumps(job))
        if fault == "kill after":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "lost":
            raise RequestsApiError("Read timed out")
        return {"id": job["id"], "backend": backend_name}

    def job_get(self, job_id, exclude_params=True):
        fault = self._request("job_get")
        job = next((job for job in self.jobs() if job["id"] == job_id), None)
        if job is None:
            raise RequestsApiError("404 Not Found", 404)
        return {**job, "state": {"status": "QUEUED"}} if fault == "QUEUED" else job

    def jobs_get(self, *, job_tags, **_):
        self._request("jobs_get")
        found = [job for job in self.jobs() if set(job_tags) <= set(job["tags"])]
        return {"jobs": found, "count": len(found)}

    def job_results(self, job_id):
        fault = self._request("job_results")
        return (
            "" if fault == "empty" else next(j for j in self.jobs() if j["id"] == job_id)["result"]
        )


class Account(QiskitRuntimeService):
    """The real service object, without the log-in."""

    def __new__(cls, server):
        return object.__new__(cls)

    def __init__(self, server):
        self._channel = "ibm_quantum_platform"
        self._active_api_client, self._api_clients = server, {server._instance: server}
        self._backend_instance_groups = []

    def _create_backend_obj(self, name, **_):
        return self.device
